//! What the pages say outside their commands, as far as a test can hold them to it.

use std::collections::BTreeSet;
use std::fs;

use super::markdown::{Page, project};
use crate::support::*;

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let readme = Page::at(&project().join("README.md"));
    let (_, table) = readme.text.split_once("## Docs").unwrap();
    for page in Page::all() {
        let (file, prose) = (project().join(&page.name), page.prose());
        let is_listed = table.contains(&format!("({})", page.name));
        assert!(is_listed || page.name == readme.name, "the README's table lacks {}", page.name);
        let links = prose.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let has_anchor = || Page::at(&target).anchors().iter().any(|found| found == anchor);
            assert!(
                target.exists() && (anchor.is_empty() || has_anchor()),
                "{}: {link}",
                page.name
            );
        }
    }
}

#[test]
fn commands_and_options_that_are_named_in_passing_exist() {
    let (sandbox, prose) =
        (Sandbox::bare(), Page::all().iter().map(Page::prose).collect::<String>());
    let spans = prose.lines().flat_map(|line| line.split('`').skip(1).step_by(2));
    let named: BTreeSet<_> = spans.filter_map(|span| span.strip_prefix("vault ")).collect();
    assert!(named.len() > 30);
    for line in named.iter().flat_map(|line| line.split(" && vault ")) {
        let is_name =
            |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() && !c.is_uppercase());
        let names: Vec<_> = line.split(' ').take_while(is_name).collect();
        let help = sandbox.ok(&format!("{} --help", names.join(" ")));
        for option in line.split(' ').filter(|word| word.starts_with("--")) {
            assert!(help.split_whitespace().any(|word| word == option), "`vault {line}`");
        }
    }
}

#[test]
fn the_architecture_page_names_each_module_and_no_other() {
    let page = Page::at(&project().join("docs/architecture.md"));
    let rows =
        between(&page.text, "## Modules", "\n## ").lines().filter_map(|row| row.split('|').nth(2));
    let named: BTreeSet<_> = rows.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let library = fs::read_to_string(project().join("src/lib.rs")).unwrap();
    let modules = library.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'));
    assert_eq!(named, modules.collect());
}

#[test]
fn what_belongs_to_one_module_is_nowhere_else() {
    let homes = [
        ("os", &["::unix", "os::fd", "rustix", "target_os", "cfg(unix)", "\"/proc", "\"/dev/"][..]),
        ("store", &["SELECT ", "INSERT INTO", "DELETE FROM"]),
        ("gate", &["Decryptor", "age::decrypt"]),
    ];
    for file in files_below(&project().join("src")) {
        let (code, path) = (fs::read_to_string(&file).unwrap(), file.with_extension(""));
        let code = code.split("#[cfg(test)]").next().unwrap();
        for (module, signs) in homes.iter().filter(|_| !path.ends_with("tests")) {
            let stray = signs.iter().find(|sign| code.contains(**sign));
            let is_home = path.starts_with(project().join("src").join(module));
            assert!(is_home || stray.is_none(), "{file:?} has {stray:?}, which is for `{module}`");
        }
    }
}
