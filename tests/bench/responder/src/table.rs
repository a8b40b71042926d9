//! Objects of one kind, kept as the text that is sent, so that a list costs only copying.

use std::collections::HashMap;

use serde_json::Value;

/// A list goes by the first of these that its query has. The client drops what it did not ask for.
const FILTERS: [&str; 6] = ["id", "device_id", "security_group_id", "group_id", "name", "project_id"];

#[derive(Default)]
pub struct Table {
    rows: Vec<Row>,
    by_filter: [HashMap<String, Vec<usize>>; FILTERS.len()],
}

pub struct Row {
    pub id: String,
    pub text: String,
}

impl Table {
    /// It takes the place of any other with its ID.
    pub fn put(&mut self, object: &Value) -> &str {
        let row = Row { id: object["id"].as_str().unwrap_or_default().to_owned(), text: object.to_string() };
        let earlier = self.by_filter[0].get(&row.id).and_then(|found| found.first().copied());
        let position = earlier.unwrap_or(self.rows.len());
        if earlier.is_some() {
            self.rows[position] = row;
        } else {
            self.rows.push(row);
            for (key, index) in FILTERS.iter().zip(&mut self.by_filter) {
                if let Some(value) = object[key].as_str() {
                    index.entry(value.to_owned()).or_default().push(position);
                }
            }
        }
        &self.rows[position].text
    }

    pub fn having(&self, key: &str, value: &str) -> impl Iterator<Item = &Row> + use<'_> {
        let index = FILTERS.iter().position(|filter| *filter == key).map(|position| &self.by_filter[position]);
        index.and_then(|index| index.get(value)).into_iter().flatten().map(|position| &self.rows[*position])
    }

    pub fn list(&self, query: &str) -> Vec<&Row> {
        let pairs: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).collect();
        match FILTERS.iter().find(|filter| pairs.iter().any(|(key, _)| key == *filter)) {
            Some(filter) => {
                pairs.iter().filter(|(key, _)| key == filter).flat_map(|(key, value)| self.having(key, value)).collect()
            }
            None => self.rows.iter().collect(),
        }
    }
}
