//! `resource` and `data` blocks: from a block's body to a draft for each of its instances.

use std::{collections::BTreeSet, rc::Rc};

use hcl_edit::{
    expr::{Expression, TraversalOperator as Step},
    structure::{Block, Body, Structure},
};
use itertools::Itertools;
use stackfleet_schemas::{Address, address::Part, field::Mode};

use super::{
    draft::{Argument, Arguments, Draft},
    error::{Error, Result, bail, ensure},
    eval::Scope,
    instance::Instance,
    mapping::{self, Mapping},
    meta,
    module::Module,
    provider,
    source::{Declaration, name_of},
    value::{Entries, Marks, Value},
};
use crate::{diagnostic::Span, model::Search};

const META_ARGUMENTS: [&str; 6] = ["count", "for_each", "depends_on", "provider", "lifecycle", "provisioner"];

pub fn instances(module: &Rc<Module>, path: &[String], block: &Declaration) -> Result<Value> {
    let (is_data, type_name) = (path.len() == 3, path[path.len() - 2].as_str());
    let address: Address =
        module.address.parts().iter().cloned().chain(path.iter().map(|it| it.as_str().into())).collect();
    let scope = module.scope(block.file);
    let is_meta = |each: &&Structure| META_ARGUMENTS.contains(&name_of(each).as_str());
    block.syntax.body.iter().filter(is_meta).try_for_each(|each| block.check_form(each))?;
    let mut needs = meta::depends_on(&scope, block)?;
    needs.extend(module.call().into_iter().flat_map(|call| call.needs.iter().cloned()));
    if is_data && type_name == "template_file" {
        return meta::repeat(&scope, block, &address, |scope, _| template_file(&scope, block, &needs));
    }

    let mapping = mapping::find(type_name, is_data)?;
    let usual_provider = type_name.split('_').next().unwrap_or_default();
    let provider = block.argument("provider").map_or(usual_provider.to_owned(), provider::reference);
    let named = provider.split('.').next().unwrap_or_default();
    let is_known = named == usual_provider || provider::KEYSTONE.contains(&named);
    ensure!(is_known, "`{type_name}` does not belong to the provider `{named}`");
    let configured = provider::block(module, &provider)?;
    let region = configured.as_ref().map(provider::Configured::region).transpose()?.flatten();
    let region = region.filter(|_| mapping.kind.is_regional());
    meta::repeat(&scope, block, &address, |scope, own| {
        if configured.is_none() && provider::KEYSTONE.contains(&provider.as_str()) {
            module.run.unconfigured.set(Some(module.stands_at().unwrap_or(block.header())));
        }
        let plain = Scope::new(&module.run.machine, None);
        let mut draft = Draft::new(own, mapping.kind, type_name, block.header(), plain);
        draft.arguments = arguments(&scope, block, &block.syntax.body, &META_ARGUMENTS)?;
        if let Some(more) = module.stands_at().and_then(|_| draft.take("_")) {
            more.value.entries()?.into_iter().for_each(|(name, value)| draft.set(&name, value));
        }
        if is_data {
            draft.search = Some(Search::default());
            scope.note_data_source(&draft.address);
        }
        draft.controls.depends_on.clone_from(&needs);
        region.iter().for_each(|region| draft.set_default("region", region.clone()));
        // Terraform moves an object by itself when `count` comes or goes.
        let first = address.join(Part::Index(0));
        if !is_data && [&address, &first].contains(&&draft.address) {
            draft.controls.formerly.push(if draft.address == first { address.clone() } else { first });
        }
        provisioners(&scope, block, &mut draft)?;
        let given = draft.arguments.iter().map(|(name, argument)| (name.clone(), argument.value.clone())).collect();
        mapping.apply(&mut draft)?;
        for lifecycle in block.syntax.body.get_blocks("lifecycle") {
            self::lifecycle(&scope, block, lifecycle, (&mapping, &given, &mut draft))?;
        }
        Ok(register(module, draft, mapping, given))
    })
}

/// Hands the draft and its parts over for lowering, and returns what expressions see of it.
fn register(module: &Module, mut draft: Draft, mapping: Mapping, given: Entries) -> Value {
    let mut drafts = std::mem::take(&mut draft.parts);
    for part in &mut drafts {
        part.controls.region = draft.controls.region.clone().filter(|_| part.kind.is_regional());
        part.controls.protect = draft.controls.protect;
        let keys = &part.address.parts()[draft.address.parts().len()..];
        let below = |block: &Address| block.parts().iter().chain(keys).cloned().collect();
        part.controls.formerly = draft.controls.formerly.iter().map(below).collect();
        part.controls.depends_on.extend(draft.controls.depends_on.iter().cloned());
    }
    let instance = Instance::new(&mut draft, &drafts, mapping, given);
    let notices = std::mem::take(&mut draft.notices).into_iter();
    let place = |span: Span| module.stands_at().unwrap_or(span);
    module.run.notices.borrow_mut().extend(notices.map(|(span, notice)| (place(span), notice)));
    drafts.extend((!draft.is_only_parts).then_some(draft));
    for draft in &mut drafts {
        name_if_nameless(draft, &module.run.stack.borrow());
        draft.span = place(draft.span);
        draft.arguments.values_mut().for_each(|argument| argument.span = place(argument.span));
        draft.arguments.values_mut().flat_map(|argument| &mut argument.blocks).for_each(|span| *span = place(*span));
    }
    module.run.drafts.borrow_mut().extend(drafts);
    Value::Object(Rc::new(instance))
}

/// Without a name, an object could not be told from a stranger. One that was taken over keeps what it has.
fn name_if_nameless(draft: &mut Draft, stack: &str) {
    let Some(field) = draft.kind.field("name").filter(|field| field.required && field.mode != Mode::Computed) else {
        return;
    };
    if draft.search.is_none() && !field.aliases.iter().chain(&["name"]).any(|name| draft.get(name).is_some()) {
        // Ironic allows the fewest characters in a name.
        let name = format!("{stack}.{}", draft.address.parts().iter().join("."));
        draft.set("name", Value::of(name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-")));
        draft.controls.ignore.insert("name".to_owned());
    }
}

/// The arguments of `body` that are not null. Nested blocks of one type become a list.
pub fn arguments(scope: &Scope, block: &Declaration, body: &Body, except: &[&str]) -> Result<Arguments> {
    let mut arguments = Arguments::new();
    let mut nested: Vec<(&str, Span, Value)> = Vec::new();
    for structure in body.iter().filter(|structure| !except.contains(&name_of(structure).as_str())) {
        let span = block.span(name_of(structure));
        match structure {
            Structure::Attribute(attribute) => {
                let value = scope.budget().keep(scope.eval(&attribute.value)?).map_err(|error| error.at(span))?;
                let argument = Argument { span, blocks: Vec::new(), value };
                arguments.extend((!argument.value.is_null()).then(|| (attribute.key.as_str().to_owned(), argument)));
            }
            Structure::Block(inner) if inner.has_ident("dynamic") => {
                let [name] = inner.labels.as_slice() else { bail!(span => "`dynamic` takes one label") };
                ensure!(!except.contains(&name.as_str()), span => "`{}` cannot be dynamic", name.as_str());
                nested
                    .extend(dynamic(scope, block, inner, name)?.into_iter().map(|value| (name.as_str(), span, value)));
            }
            Structure::Block(inner) => {
                ensure!(inner.labels.is_empty(), span => "`{}` takes no label", inner.ident.as_str());
                nested.push((inner.ident.as_str(), span, contents(scope, block, &inner.body, &[])?));
            }
        }
    }
    for (name, blocks) in nested.into_iter().into_group_map_by(|(name, ..)| *name) {
        let (blocks, values): (Vec<Span>, Vec<Value>) =
            blocks.into_iter().map(|(_, span, value)| (span, value)).unzip();
        let (span, value) = (blocks[0], Value::list(values));
        ensure!(arguments.insert(name.to_owned(), Argument { span, blocks, value }).is_none(), span => "`{name}` is given twice");
    }
    Ok(arguments)
}

fn contents(scope: &Scope, block: &Declaration, body: &Body, except: &[&str]) -> Result<Value> {
    Ok(Value::map(arguments(scope, block, body, except)?.into_iter().map(|(name, argument)| (name, argument.value))))
}

fn dynamic(scope: &Scope, block: &Declaration, dynamic: &Block, name: &str) -> Result<Vec<Value>> {
    block.allow_only(&dynamic.body, &["for_each", "iterator", "content"])?;
    let (Some(each), Some(content)) =
        (dynamic.body.get_attribute("for_each"), dynamic.body.get_blocks("content").next())
    else {
        bail!(block.span(&dynamic.ident) => "`dynamic` needs `for_each` and `content`")
    };
    let iterator = dynamic.body.get_attribute("iterator").and_then(|iterator| iterator.value.as_variable());
    let collection = scope.shaped(&each.value, "`for_each`")?;
    let elements = scope.looped_over(&collection).map_err(|error| error.at(block.span(&each.value)))?;
    let one = |(key, value)| {
        scope.budget().keep(Value::Map(Rc::default()))?;
        let scope = scope.with(iterator.map_or(name, |it| it.as_str()), Value::map([("key", key), ("value", value)]));
        contents(&scope, block, &content.body, &[])
    };
    elements.into_iter().map(one).collect()
}

/// Passes the `local-exec` blocks to the mapping as the argument `provisioner`.
fn provisioners(scope: &Scope, block: &Declaration, draft: &mut Draft) -> Result<()> {
    let (mut blocks, mut steps) = (Vec::new(), Vec::new());
    for provisioner in block.syntax.body.get_blocks("provisioner") {
        let span = block.span(&provisioner.ident);
        let label = provisioner.labels.first().map_or("", |label| label.as_str());
        ensure!(label == "local-exec", span => "the provisioner `{label}` is not supported; only `local-exec` is");
        ensure!(draft.kind.name == "script", span => "a provisioner works only in `null_resource` and `terraform_data`");
        let allowed = ["command", "interpreter", "environment", "working_dir", "quiet", "when", "on_failure"];
        block.allow_only(&provisioner.body, &allowed)?;
        let own = draft.arguments.iter().map(|(name, argument)| (name.as_str(), argument.value.clone()));
        let scope =
            scope.with("self", Value::map(own.chain(draft.get("input").map(|input| ("output", input.clone())))));
        let mut step = contents(&scope, block, &provisioner.body, &["when", "on_failure"])?.entries()?;
        for (name, words) in [("when", ["create", "destroy"]), ("on_failure", ["fail", "continue"])] {
            let word =
                provisioner.body.get_attribute(name).map_or(words[0].to_owned(), |it| provider::reference(&it.value));
            ensure!(words.contains(&word.as_str()), span => "`{name}` takes {}", words.join(" or "));
            step.insert(name.to_owned(), Value::of(word));
        }
        blocks.push(span);
        steps.push(Value::map(step));
    }
    if let Some(&span) = blocks.first() {
        draft.arguments.insert("provisioner".to_owned(), Argument { span, blocks, value: Value::list(steps) });
    }
    Ok(())
}

fn lifecycle(
    scope: &Scope,
    block: &Declaration,
    lifecycle: &Block,
    (mapping, given, draft): (&Mapping, &Entries, &mut Draft),
) -> Result<()> {
    let body = &lifecycle.body;
    block.allow_only(body, &["ignore_changes", "prevent_destroy", "create_before_destroy", "precondition"])?;
    let argument = |name| body.get_attribute(name).map(|attribute| &attribute.value);
    ensure!(
        !meta::flag(scope, argument("create_before_destroy"))?,
        block.span(&lifecycle.ident) => "`create_before_destroy` is not supported: a replacement deletes first"
    );
    meta::check(scope, block, body.get_blocks("precondition"))?;
    draft.controls.protect = meta::flag(scope, argument("prevent_destroy"))?;
    match argument("ignore_changes") {
        None => {}
        Some(Expression::Array(items)) => {
            for item in items.iter() {
                ignore(scope, item, mapping, given, draft).map_err(|error| error.at(block.span(item)))?;
            }
        }
        Some(all) if provider::reference(all) == "all" => {
            draft.controls.ignore.extend(draft.kind.fields.iter().map(|field| field.name.to_owned()));
        }
        Some(other) => bail!(block.span(other) => "`ignore_changes` takes a list of arguments, or `all`"),
    }
    Ok(())
}

fn ignore(scope: &Scope, item: &Expression, mapping: &Mapping, given: &Entries, draft: &mut Draft) -> Result<()> {
    let Some(traversal) = item.as_traversal() else {
        let fields = mapping.fields_behind(&provider::reference(item), draft)?;
        draft.controls.ignore.extend(fields);
        return Ok(());
    };
    // The keys of a map that a config does not declare are left alone anyway.
    let key = match traversal.operators.first().map(|step| step.value()) {
        Some(Step::GetAttr(key)) => Some(key.as_str().to_owned()),
        Some(Step::Index(key)) => scope.eval(key)?.text(),
        _ => None,
    };
    let declared = given.get(&provider::reference(&traversal.expr)).map(Value::entries);
    match declared.zip(key).is_none_or(|(entries, key)| entries.is_ok_and(|entries| !entries.contains_key(&key))) {
        true => mapping.fields_behind(&provider::reference(&traversal.expr), draft).map(drop),
        false => Err(Error::from("only a whole argument can be ignored, or a key of a map that it does not set")),
    }
}

/// It reads nothing, so it is a value and no resource.
fn template_file(scope: &Scope, block: &Declaration, needs: &BTreeSet<Address>) -> Result<Value> {
    block.allow_only(&block.syntax.body, &["template", "vars", "count", "for_each", "depends_on"])?;
    let mut attributes = contents(scope, block, &block.syntax.body, &META_ARGUMENTS)?.entries()?;
    let variables = attributes.entry("vars".to_owned()).or_insert(Value::Map(Rc::default())).clone();
    let template = attributes.get("template").ok_or("a template_file needs `template`")?;
    attributes.insert("rendered".to_owned(), scope.render("the template", template, &variables)?);
    Ok(Value::map(attributes).marked(Marks { secret: false, needs: needs.clone() }))
}
