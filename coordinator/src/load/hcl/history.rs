//! `moved` and `import` blocks: where a resource's object was before it had its present address.

use std::{collections::HashMap, rc::Rc};

use hcl_edit::expr::{Expression, TraversalOperator as Step};
use stackfleet_schemas::{Address, address::Part};

use super::{
    draft::Draft,
    error::{Result, bail, ensure},
    eval::{Scope, elements},
    module::Module,
    source::Declaration,
    value::Value,
};

pub fn apply(modules: &[Rc<Module>], drafts: &mut [Draft]) -> Result<()> {
    let positions: HashMap<Address, usize> =
        drafts.iter().enumerate().map(|(at, draft)| (draft.address.clone(), at)).collect();
    let mut moves = HashMap::new();
    for module in modules {
        for block in module.source.blocks("moved") {
            block.allow_only(&block.syntax.body, &["from", "to"])?;
            let scope = module.scope(block.file);
            let (from, to) = (address(module, &scope, block, "from")?, address(module, &scope, block, "to")?);
            ensure!(!positions.contains_key(&from), block.header() => "`{from}` is still declared, so it has not moved");
            let other = moves.insert(to.clone(), from.clone()).filter(|other| *other != from);
            ensure!(other.is_none(), block.header() => "another `moved` block leads to `{to}` too");
        }
        for block in module.source.blocks("import") {
            for (to, id) in imports(module, block)? {
                match positions.get(&to).filter(|at| drafts[**at].kind.api.is_some()) {
                    Some(at) => drafts[*at].controls.import = Some(id),
                    None => {
                        bail!(block.header() => "`{to}` is not a resource of this config that is one object in the cloud")
                    }
                }
            }
        }
    }
    for draft in drafts.iter_mut().filter(|_| !moves.is_empty()) {
        let now = [&draft.address].into_iter().chain(&draft.controls.formerly);
        let mut former: Vec<Address> = now.flat_map(|address| former_addresses(address, &moves)).collect();
        former.retain(|address| !positions.contains_key(address));
        draft.controls.formerly.splice(..0, former);
    }
    Ok(())
}

/// The latest first. Moving a module or a whole resource moves everything under it.
fn former_addresses(address: &Address, moves: &HashMap<Address, Address>) -> Vec<Address> {
    let (mut former, mut taken) = (Vec::<Address>::new(), Vec::new());
    loop {
        let parts = former.last().unwrap_or(address).parts();
        let mut prefixes = (1..=parts.len()).rev().map(|length| parts[..length].iter().cloned().collect::<Address>());
        let Some(to) = prefixes.find(|prefix| moves.contains_key(prefix) && !taken.contains(prefix)) else {
            return former;
        };
        let before = moves[&to].parts().iter().chain(&parts[to.parts().len()..]).cloned().collect();
        former.push(before);
        taken.push(to);
    }
}

fn imports(module: &Rc<Module>, block: &Declaration) -> Result<Vec<(Address, String)>> {
    block.allow_only(&block.syntax.body, &["to", "id", "for_each", "provider"])?;
    let scope = module.scope(block.file);
    let each = |(key, value)| scope.with("each", Value::map([("key", key), ("value", value)]));
    let scopes = match block.argument("for_each") {
        Some(written) => {
            let elements =
                elements(&scope.settled(written, "`for_each`")?).map_err(|error| error.at(block.span(written)));
            elements?.into_iter().map(each).collect()
        }
        None => vec![scope.clone()],
    };
    let import = |scope: &Scope| {
        let id = block.argument("id").map(|id| scope.settled(id, "an ID")).transpose()?.and_then(|id| id.text());
        let Some(id) = id else { bail!(block.header() => "an import needs `id`") };
        Ok((address(module, scope, block, "to")?, id))
    };
    scopes.iter().map(import).collect()
}

fn address(module: &Module, scope: &Scope, block: &Declaration, name: &str) -> Result<Address> {
    let traversal = block.argument(name).and_then(Expression::as_traversal);
    let Some((traversal, root)) = traversal.and_then(|traversal| Some((traversal, traversal.expr.as_variable()?)))
    else {
        bail!(block.header() => "`{name}` takes the address of a resource or a module")
    };
    traversal.operators.iter().try_fold(module.address.join(root.as_str()), |address, step| {
        Ok(address.join(match step.value() {
            Step::GetAttr(name) => Part::from(name.as_str()),
            Step::Index(key) => {
                let key = scope.settled(key, "a key")?.known().and_then(|key| serde_json::from_value(key).ok());
                let Some(key) = key else { bail!(block.span(traversal) => "a key is a string or a whole number") };
                key
            }
            _ => bail!(block.span(traversal) => "expected an address"),
        }))
    })
}
