//! A bundle, taken apart with none of the product's code.

use std::collections::BTreeMap;
use std::io::Read;

use super::{Value, text};

/// Its files, by name.
#[derive(Clone)]
pub struct Bundle(pub BTreeMap<String, Vec<u8>>);

impl Bundle {
    pub fn unpack(archive: &[u8]) -> Self {
        let mut files = BTreeMap::new();
        for member in tar::Archive::new(archive).entries().unwrap() {
            let (mut member, mut bytes) = (member.unwrap(), Vec::new());
            member.read_to_end(&mut bytes).unwrap();
            files.insert(member.path().unwrap().display().to_string(), bytes);
        }
        Self(files)
    }

    pub fn pack(&self) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, bytes) in &self.0 {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            archive.append_data(&mut header, name, &**bytes).unwrap();
        }
        archive.into_inner().unwrap()
    }

    /// The lines of all the files in `entries/`.
    pub fn entries(&self) -> Vec<Value> {
        let parts = self.0.iter().filter(|(name, _)| name.starts_with("entries/"));
        let lines = parts.flat_map(|(_, bytes)| str::from_utf8(bytes).unwrap().lines());
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each age file, with the record of its entry's leaf.
    pub fn content(&self) -> Vec<(Value, &[u8])> {
        let pair = |entry: &Value| {
            let file = self.0.get(&format!("content/{}.age", entry["index"]))?;
            let leaf: Value = serde_json::from_str(&text(&entry["leaf"])).unwrap();
            Some((leaf["record"].as_object()?.values().next()?.clone(), &**file))
        };
        self.entries().iter().filter_map(pair).collect()
    }
}
