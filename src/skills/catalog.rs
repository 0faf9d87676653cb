//! The two ways to declare skills: rows of an `INDEX.md`, and the front matter of a `SKILL.md`.

use super::Skill;
use crate::text;

const MAX_FIELD_BYTES: usize = 300;

fn skill(name: &str, version: &str, description: &str, file: String) -> Skill {
    // These reach the terminal and the prompt, and a project may come from anyone.
    let field =
        |value: &str| text::shorten(value.replace(char::is_control, " ").trim(), MAX_FIELD_BYTES).into();
    Skill { name: field(name), version: field(version), description: field(description), file }
}

/// The rows of the table `Skill | Version | Use when… | File`, and the numbers of the lines that name a
/// skill's file but are not such a row.
pub fn parse_index(index: &str) -> (Vec<Skill>, Vec<usize>) {
    let (mut skills, mut faulty_lines) = (Vec::new(), Vec::new());
    for (number, line) in lines(&index.replace("\\|", "\0")).enumerate() {
        let line = line.trim().trim_matches('|');
        let cells: Vec<String> = line.split('|').map(|cell| cell.trim().replace('\0', "|")).collect();
        let last_path =
            cells.iter().enumerate().rev().find_map(|(place, cell)| Some((place, path_in(cell)?)));
        let Some((place, file)) = last_path else { continue };
        match &cells[..place] {
            [name, version, description @ ..] if !description.is_empty() && !plain(name).is_empty() => {
                skills.push(skill(plain(name), plain(version), &description.join(" | "), file));
            }
            [] => {}
            _ => faulty_lines.push(number + 1),
        }
    }
    (skills, faulty_lines)
}

/// Lines, whichever of LF, CRLF and CR ends them.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// A cell without its emphasis, or a link's label.
fn plain(cell: &str) -> &str {
    let label = cell.split_once("](").map_or(cell, |(label, _)| label);
    label.trim_matches(['*', '`', '[', ' '])
}

fn path_in(cell: &str) -> Option<String> {
    let target = cell.split_once("](").map_or(cell, |(_, target)| target.trim_end_matches(')'));
    let path = target.trim_matches(['*', '`', ' ']).replace('\\', "/");
    (super::is_skill_file(&path) && !path.contains(char::is_control))
        .then(|| path.trim_start_matches("./").into())
}

/// The lines of the front matter, which lies between two rules, and the lines after it.
pub fn split_front_matter(source: &str) -> (Vec<&str>, Vec<&str>) {
    let all: Vec<&str> = lines(source.trim_start()).collect();
    let is_rule = |line: &&str| line.trim() == "---";
    match all.splitn(3, is_rule).collect::<Vec<_>>()[..] {
        [[], front_matter, body] => (front_matter.to_vec(), body.to_vec()),
        _ => (Vec::new(), all),
    }
}

/// A skill from its `SKILL.md`. Without front matter it has its folder's name and its first sentence.
pub fn parse_front_matter(source: &str, folder_name: &str, file: String) -> Skill {
    let (front_matter, body) = split_front_matter(source);
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in front_matter {
        let is_indented = line.starts_with([' ', '\t']);
        if is_indented && let Some(("description", value)) = fields.last_mut() {
            *value = format!("{value} {}", line.trim());
        } else if let Some((key, value)) = line.split_once(':')
            && (!is_indented || key.trim() == "version")
        {
            // `>` and `|` only announce the lines that follow.
            let is_block = value.trim().chars().all(|letter| ">|+-".contains(letter));
            fields.push((key.trim(), if is_block { String::new() } else { value.trim().into() }));
        }
    }
    let field = |wanted: &str| {
        let value = fields.iter().find(|(key, _)| *key == wanted)?.1.trim();
        let unquoted = ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
        Some(unquoted.unwrap_or(value)).filter(|value| !value.is_empty())
    };
    let mut body = body.into_iter().map(str::trim);
    let version =
        field("version").or_else(|| body.clone().find_map(|line| line.strip_prefix("**Version:**")));
    let first_sentence = body.find(|line| line.starts_with(char::is_alphabetic));
    let description = field("description").or(first_sentence).unwrap_or_default();
    skill(field("name").unwrap_or(folder_name), version.unwrap_or_default(), description, file)
}

#[cfg(test)]
mod tests {
    use super::*;

    const INDEX: &str = "# Skills, see README.md\n\n| Skill | Version | Use when… | File |\n\
        |---|:-:|---|---|\n\
        | **Déploiement** | 1.2 | shipping \\| rollback | `skills\\deploy.md` |\n\
        Notes | v2 | editing CHANGES.md | [notes](./skills/notes.md) | extra\n| Short | skills/short.md |\n";
    const FRONT_MATTER: &str = "---\nname: \"pdf forms\"\ndescription: >-\n  Fill forms. Use when:\n  \
        a PDF has fields\nmetadata:\n  name: other\n  version: '2.1'\n---\n# PDF\n";

    fn fields(skill: &Skill) -> [&str; 4] {
        [&skill.name, &skill.version, &skill.description, &skill.file]
    }

    #[test]
    fn index_rows_are_read_with_any_line_ending() {
        for ending in ["\n", "\r\n", "\r"] {
            let (skills, faulty_lines) = parse_index(&INDEX.replace('\n', ending));
            let expected = [
                ["Déploiement", "1.2", "shipping | rollback", "skills/deploy.md"],
                ["Notes", "v2", "editing CHANGES.md", "skills/notes.md"],
            ];
            assert_eq!(skills.iter().map(fields).collect::<Vec<_>>(), expected);
            assert_eq!(faulty_lines, [7]);
        }
    }

    #[test]
    fn front_matter_is_read_or_done_without() {
        let skill = parse_front_matter(FRONT_MATTER, "pdf", "f".into());
        assert_eq!(fields(&skill), ["pdf forms", "2.1", "Fill forms. Use when: a PDF has fields", "f"]);
        let skill = parse_front_matter("# Title\n**Version:** 3\n\nFor releases.\n", "release", "f".into());
        assert_eq!(fields(&skill), ["release", "3", "For releases.", "f"]);
    }

    #[test]
    fn damaged_files_give_skills_of_one_line() {
        crate::formats::mutation::each(&[INDEX.as_bytes(), FRONT_MATTER.as_bytes()], 2000, |bytes| {
            let source = text::decode(bytes);
            let (mut skills, _) = parse_index(&source);
            skills.push(parse_front_matter(&source, "name", "f".into()));
            assert!(skills.iter().flat_map(fields).all(|field| !field.contains(char::is_control)));
        });
    }
}
