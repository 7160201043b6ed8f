//! The README and the pages under `docs/`, taken apart.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::files_below;

/// Fences that hold no commands. Any other must be `sh` or `console`.
const DATA: [&str; 5] = ["json", "jsonl", "text", "toml", "yaml"];

pub struct Page {
    /// Its path in the project.
    pub name: String,
    pub text: String,
}

/// A command, and the output that the page shows for it, if any.
pub struct Shown {
    pub command: String,
    pub output: String,
}

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn has_command(block: &str) -> bool {
    let starts = ["$ ", "vault ", "cargo ", "age "];
    block.lines().any(|line| starts.iter().any(|start| line.trim().starts_with(start)))
}

impl Page {
    pub fn all() -> Vec<Self> {
        let is_page = |file: &PathBuf| file.extension().is_some_and(|end| end == "md");
        let files = files_below(&project().join("docs")).into_iter().filter(is_page);
        files.chain([project().join("README.md")]).map(|file| Self::at(&file)).collect()
    }

    pub fn at(file: &Path) -> Self {
        let name = file.strip_prefix(project()).unwrap().display().to_string();
        Self { name, text: fs::read_to_string(file).unwrap() }
    }

    /// Each fenced block: its language and its text.
    pub fn blocks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    }

    /// The first block in a language.
    pub fn block(&self, language: &str) -> &str {
        self.blocks().find(|(found, _)| *found == language).unwrap().1
    }

    /// All that is not in a fenced block.
    pub fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    pub fn commands(&self) -> Vec<Shown> {
        let mut commands = Vec::<Shown>::new();
        for (language, block) in self.blocks() {
            let prompt = match language {
                "sh" => "",
                "console" => "$ ",
                _ if DATA.contains(&language) && !has_command(block) => continue,
                _ => panic!("{}: a block in `{language}` would not be run", self.name),
            };
            let block = block.replace("\\\n", "");
            for line in block.lines().map(str::trim).filter(|line| !line.is_empty()) {
                match line.strip_prefix(prompt) {
                    Some(line) => commands.push(Shown { command: line.into(), output: "".into() }),
                    None => commands.last_mut().unwrap().output += &format!("{line}\n"),
                }
            }
        }
        commands
    }

    /// What a link's `#` may name.
    pub fn anchors(&self) -> Vec<String> {
        let slug = |title: &str| {
            let kept = title.trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
            kept.collect::<String>().to_lowercase().replace(' ', "-")
        };
        self.prose()
            .lines()
            .filter(|line| line.starts_with('#'))
            .map(|line| slug(line.trim_matches('#')))
            .collect()
    }
}
