//! Makes a change to a file that somebody else has changed too.

use crate::text::diff::{self, Difference};

/// Takes `current` along the change from `base` to `wanted`. `None` when the two changes overlap, or for binary files.
pub fn merge(base: &[u8], wanted: &[u8], current: &[u8]) -> Option<Vec<u8>> {
    if [base, wanted, current].iter().any(|bytes| bytes.contains(&0)) {
        return None;
    }
    // One character for each byte, so that every encoding passes through unchanged.
    let texts =
        [base, wanted, current].map(|bytes| bytes.iter().copied().map(char::from).collect::<String>());
    let [base, wanted, current] = texts.each_ref().map(|text| diff::lines(text));
    let (ours, theirs) = (diff::differences(&base, &wanted), diff::differences(&base, &current));
    let (mut ours, mut theirs) = (&ours[..], &theirs[..]);
    let (mut merged, mut passed): (Vec<&str>, _) = (Vec::new(), 0);
    loop {
        let (next, side) = match (ours.first(), theirs.first()) {
            (None, None) => break,
            (Some(our), Some(their)) if our.old == their.old => {
                if wanted[our.new.clone()] != current[their.new.clone()] {
                    return None;
                }
                theirs = &theirs[1..];
                continue;
            }
            (Some(our), their) if their.is_none_or(|their| span(our) < span(their)) => {
                (ours.split_off_first()?, &wanted)
            }
            _ => (theirs.split_off_first()?, &current),
        };
        // There is no such range if this change starts inside the last one.
        merged.extend(base.get(passed..next.old.start)?);
        merged.extend(&side[next.new.clone()]);
        passed = next.old.end;
    }
    merged.extend(&base[passed..]);
    let joins_two_lines = merged.iter().rev().skip(1).any(|line| !line.ends_with('\n'));
    if joins_two_lines { None } else { Some(merged.concat().chars().map(|letter| letter as u8).collect()) }
}

fn span(difference: &Difference) -> (usize, usize) {
    (difference.old.start, difference.old.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_apart_are_merged_and_an_overlap_is_refused() {
        for (wanted, current, expected) in [
            ("A\nb\nc\n", "a\nb\nC\n", Some("A\nb\nC\n")),
            ("A\nb\nc\n", "a\nB\nc\n", Some("A\nB\nc\n")),
            ("a\nb\n", "a\nb\nc\nd\n", Some("a\nb\nd\n")),
            ("A\nb\nc\n", "A\nb\nC\n", Some("A\nb\nC\n")),
            ("a\nB\nc\n", "a\nX\nc\n", None),
            ("a\n", "a\nb\nX\nc\n", None),
            ("a\nb\nc\nd\n", "a\nb\nc\ne\n", None),
            ("a\nb\nc", "a\nb\nc\nd\n", None),
        ] {
            let merged = merge(b"a\nb\nc\n", wanted.as_bytes(), current.as_bytes());
            assert_eq!(merged.as_deref(), expected.map(str::as_bytes), "{wanted:?} {current:?}");
        }
        assert_eq!(merge(b"a\r\nb\r\n", b"\xE9\r\nb\r\n", b"a\r\n\xFF\r\n").unwrap(), b"\xE9\r\n\xFF\r\n");
    }
}
