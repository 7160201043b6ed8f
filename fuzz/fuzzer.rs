//! libFuzzer's entry points. `FUZZ_TARGET` names one of the targets in `src/fuzzing.rs`.

#![no_main]

use std::sync::LazyLock;

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use serde_json::{Value, json};

static TARGET: LazyLock<String> =
    LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is not set"));

fuzz_target!(|input: &[u8]| audit_vault::fuzzing::run(&TARGET, input));

// Changing bytes mostly breaks JSON, and so tests little beyond the JSON library.
fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = Rng::with_seed(seed.into());
    match (random.u8(..4) > 0).then(|| mutate_lines(&buffer[..size], &mut random)).flatten() {
        Some(mutated) if mutated.len() <= most => {
            buffer[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        _ => fuzzer_mutate(buffer, size, most),
    }
});

fn mutate_lines(input: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut lines: Vec<_> = input.split(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
    let (this, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
    match random.u8(..10) {
        0 => lines.swap(this, other),
        1 => lines.insert(this, lines[other].clone()),
        2 => drop(lines.remove(this)),
        _ => {
            let mut record = serde_json::from_slice(&lines[this]).ok()?;
            let donor = serde_json::from_slice(&lines[other]).unwrap_or_default();
            mutate(&mut record, &donor, random);
            lines[this] = record.to_string().into();
        }
    }
    Some(lines.join(&b'\n'))
}

fn mutate(record: &mut Value, donor: &Value, random: &mut Rng) {
    let (own, given) = (pointers(record), pointers(donor));
    let value = record.pointer_mut(&own[random.usize(..own.len())]).expect("its own pointer");
    // A value of the same shape, such as another id, gets furthest.
    let given: Vec<_> = given.iter().filter_map(|pointer| donor.pointer(pointer)).collect();
    let alike = given.iter().filter(|other| {
        other != &&value && other.as_str().map(str::len) == value.as_str().map(str::len)
    });
    let alike = random.choice(alike.collect::<Vec<_>>());
    *value = match (random.u8(..6), &*value, alike) {
        (0 | 1, _, Some(alike)) => (*alike).clone(),
        (2, ..) => given[random.usize(..given.len())].clone(),
        (3, Value::String(text), _) => mutate_text(text, random).into(),
        (3 | 4, Value::Number(_), _) => json!(u64::MAX >> random.u8(..3)),
        _ => extreme(random),
    };
}

/// Tool calls hold their arguments as JSON within a string.
fn mutate_text(text: &str, random: &mut Rng) -> String {
    if let Ok(mut inner @ Value::Object(_)) = serde_json::from_str(text) {
        let donor = inner.clone();
        mutate(&mut inner, &donor, random);
        return inner.to_string();
    }
    let mut bytes = [text.as_bytes(), &[0; 64]].concat();
    let size = fuzzer_mutate(&mut bytes, text.len(), text.len() + 64);
    String::from_utf8_lossy(&bytes[..size]).into_owned()
}

fn extreme(random: &mut Rng) -> Value {
    let extremes = json!([
        null,
        true,
        false,
        0,
        -1,
        1.5,
        1e300,
        i64::MIN,
        i64::MAX,
        u64::MAX,
        [],
        {},
        [[]],
        [null],
        "",
        " ",
        "/",
        "é",
        "\u{0}",
        "\u{202e}",
        "18446744073709551615",
        "-9223372036854775808",
        "0000-01-01T00:00:00+23:59",
        "9999-12-31T23:59:60-23:59",
        "1969-12-31T23:59:59.999Z"
    ]);
    random.choice(extremes.as_array().expect("an array")).cloned().unwrap_or_default()
}

/// A JSON pointer to each value within a value.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..).map(|nth: usize| nth.to_string()).zip(items).collect(),
        Value::Object(fields) => {
            let step = |key: &str| key.replace('~', "~0").replace('/', "~1");
            fields.iter().map(|(key, value)| (step(key), value)).collect()
        }
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(step, child)| {
        pointers(child).into_iter().map(move |rest| format!("/{step}{rest}"))
    });
    below.chain([String::new()]).collect()
}
