//! Matching a text whose line breaks were moved, as when a model writes a function on one line.

use super::{Match, occurrences, shared_ends};
use crate::code::is_word_letter;

fn without_spacing(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The one place where `old` stands but for spacing. Only the part that `new` changes is replaced, and it must
/// be on one line, exactly as given: so the file keeps its layout.
pub fn find(text: &str, old: &str, new: &str) -> Option<Match> {
    let (old, new) = (old.trim(), new.trim());
    let (mut lead, mut trail) = shared_ends(old, new);
    // An insertion or a change of spacing needs a visible character to hold on to.
    while old[lead.len()..old.len() - trail.len()].chars().next().is_none_or(char::is_whitespace) {
        match lead.char_indices().next_back() {
            Some((last, _)) => lead = &lead[..last],
            None => trail = &trail[trail.chars().next()?.len_utf8()..],
        }
    }
    let [removed, added] = [old, new].map(|part| &part[lead.len()..part.len() - trail.len()]);
    if removed.contains('\n') || added.contains('\n') {
        return None;
    }
    let wanted = without_spacing(old);
    let [place] = occurrences(&without_spacing(text), &wanted, false)[..] else { return None };
    let whole = position(text, place)?..position(text, place + wanted.len() - 1)? + 1;
    let splits_a_word =
        text[..whole.start].ends_with(is_word_letter) || text[whole.end..].starts_with(is_word_letter);
    let start = position(text, place + without_spacing(lead).len())?;
    (text[whole].contains('\n') && !splits_a_word && text[start..].starts_with(removed))
        .then(|| Match { span: start..start + removed.len(), replacement: added.into() })
}

/// Where in `text` the byte stands that has `index` once the spacing is gone.
fn position(text: &str, index: usize) -> Option<usize> {
    let visible = text.char_indices().filter(|(_, letter)| !letter.is_whitespace());
    visible.flat_map(|(at, letter)| at..at + letter.len_utf8()).nth(index)
}
