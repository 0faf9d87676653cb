//! Matching a text whose line breaks were moved, as when a model writes a function on one line.

use super::{Found, occurrences, shared_ends};

fn without_spacing(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The one place where `old` stands but for spacing. Only the part that `new` changes is replaced, and it must
/// be on one line, exactly as given: so the file keeps its layout.
pub fn find(text: &str, old: &str, new: &str) -> Option<Found> {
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
    let [place] = occurrences(&without_spacing(text), &without_spacing(old), false)[..] else { return None };
    let (wanted, mut passed) = (place + without_spacing(lead).len(), 0);
    let mut letters = text.char_indices().filter(|(_, letter)| !letter.is_whitespace());
    let (start, _) = letters.find(|(_, letter)| {
        passed += letter.len_utf8();
        passed > wanted
    })?;
    let span = start..start + removed.len();
    (text.get(span.clone()) == Some(removed)).then(|| Found { span, replacement: added.into() })
}
