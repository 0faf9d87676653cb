//! Line differences, by Myers's algorithm, and unified diffs.

use std::borrow::Cow;
use std::ops::Range;

/// Past either limit the differing middle counts as replaced whole, which is longer but still true.
const MAX_CHANGED_LINES: usize = 2000;
const MAX_COMPARISONS: usize = 20_000_000;
const CONTEXT_LINES: usize = 3;

/// The `old` lines became the `new` lines. Either range may be empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// In order, with at least one equal line between any two.
pub fn differences(old: &[&str], new: &[&str]) -> Vec<Difference> {
    let start = old.iter().zip(new).take_while(|(left, right)| left == right).count();
    let (mut old_end, mut new_end) = (old.len(), new.len());
    while old_end > start && new_end > start && old[old_end - 1] == new[new_end - 1] {
        (old_end, new_end) = (old_end - 1, new_end - 1);
    }
    shortest_script(&old[start..old_end], &new[start..new_end], start)
        .unwrap_or_else(|| vec![Difference { old: start..old_end, new: start..new_end }])
}

/// For each new line, the old line that it keeps.
pub fn origins(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let mut origins = Vec::with_capacity(new.len());
    let mut next_old = 0;
    for difference in differences(old, new) {
        origins.extend((next_old..difference.old.start).map(Some));
        origins.resize(difference.new.end, None);
        next_old = difference.old.end;
    }
    origins.extend((next_old..old.len()).map(Some));
    origins
}

/// `rounds[changes][added]` is how many old lines a path has passed after that many changes, `added` of
/// them insertions. `offset` is added to the line numbers.
fn shortest_script(old: &[&str], new: &[&str], offset: usize) -> Option<Vec<Difference>> {
    let mut rounds: Vec<Vec<u32>> = Vec::new();
    let mut comparisons = 0;
    while rounds.len() <= MAX_CHANGED_LINES && comparisons <= MAX_COMPARISONS {
        let changes = rounds.len();
        let mut round = Vec::with_capacity(changes + 1);
        for added in 0..=changes {
            let mut old_at = rounds.last().map_or(0, |last| best_step(last, added).0);
            let mut new_at = old_at + 2 * added - changes;
            while old_at < old.len() && new.get(new_at) == Some(&old[old_at]) {
                (old_at, new_at, comparisons) = (old_at + 1, new_at + 1, comparisons + 1);
            }
            if old_at >= old.len() && new_at >= new.len() {
                return Some(trace_back(&rounds, added, offset));
            }
            round.push(u32::try_from(old_at).ok()?);
        }
        rounds.push(round);
    }
    None
}

/// The old lines passed after one more change, and whether that change is an insertion.
fn best_step(last: &[u32], added: usize) -> (usize, bool) {
    let by_removal = last.get(added).map(|&passed| passed as usize + 1);
    let by_insertion = added.checked_sub(1).map(|fewer| last[fewer] as usize);
    (by_removal.max(by_insertion).unwrap_or(0), by_insertion >= by_removal)
}

fn trace_back(rounds: &[Vec<u32>], mut added: usize, offset: usize) -> Vec<Difference> {
    let mut found: Vec<Difference> = Vec::new();
    for (changes, round) in rounds.iter().enumerate().rev() {
        let inserts = usize::from(best_step(round, added).1);
        added -= inserts;
        let old_at = offset + round[added] as usize;
        let new_at = old_at + 2 * added - changes;
        let step = Difference { old: old_at..old_at + 1 - inserts, new: new_at..new_at + inserts };
        match found.last_mut() {
            Some(next) if next.old.start == step.old.end => {
                (next.old.start, next.new.start) = (old_at, new_at)
            }
            _ => found.push(step),
        }
    }
    found.reverse();
    found
}

/// Every place where `wanted` starts in `lines`, in linear time, by Knuth, Morris and Pratt's search.
pub fn runs(lines: &[Cow<str>], wanted: &[Cow<str>]) -> Vec<usize> {
    // For each start of `wanted`, the length of the longest shorter start that it ends with.
    let (mut fallbacks, mut starts) = (vec![0; wanted.len().min(1)], Vec::new());
    let advance = |fallbacks: &[usize], mut matched: usize, line: &Cow<str>| {
        while matched > 0 && wanted.get(matched) != Some(line) {
            matched = fallbacks[matched - 1];
        }
        matched + usize::from(wanted.get(matched) == Some(line))
    };
    for line in wanted.iter().skip(1) {
        fallbacks.push(advance(&fallbacks, fallbacks[fallbacks.len() - 1], line));
    }
    let mut matched = 0;
    for (at, line) in lines.iter().enumerate() {
        matched = advance(&fallbacks, matched, line);
        if matched == wanted.len() && matched > 0 {
            starts.push(at + 1 - matched);
        }
    }
    starts
}

/// Each line with its ending.
pub fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// One file's change, for a front end to show in its own way.
#[derive(Debug, Default)]
pub struct FileDiff {
    pub path: String,
    /// The texts before and after. Both are empty when they cannot be compared.
    pub old: String,
    pub new: String,
    /// Whole lines about what the texts do not show.
    pub note: String,
}

/// The changes as one unified diff.
pub fn render(diffs: &[FileDiff]) -> String {
    diffs.iter().map(|diff| unified(&diff.path, &diff.old, &diff.new) + &diff.note).collect()
}

/// The diff of two texts under `--- a/name` and `+++ b/name`, or nothing when they are equal.
pub fn unified(name: &str, old: &str, new: &str) -> String {
    if old == new {
        return String::new();
    }
    let (old, new) = (lines(old), lines(new));
    let mut diff = format!("--- a/{name}\n+++ b/{name}\n");
    let all = differences(&old, &new);
    for hunk in all.chunk_by(|before, after| after.old.start - before.old.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let lead = first.old.start.min(CONTEXT_LINES);
        let trail = (old.len() - last.old.end).min(CONTEXT_LINES);
        let old_span = span(first.old.start - lead, last.old.end + trail);
        let new_span = span(first.new.start - lead, last.new.end + trail);
        diff += &format!("@@ -{old_span} +{new_span} @@\n");
        let mut next_old = first.old.start - lead;
        for difference in hunk {
            push_lines(&mut diff, ' ', &old[next_old..difference.old.start]);
            push_lines(&mut diff, '-', &old[difference.old.clone()]);
            push_lines(&mut diff, '+', &new[difference.new.clone()]);
            next_old = difference.old.end;
        }
        push_lines(&mut diff, ' ', &old[next_old..next_old + trail]);
    }
    diff
}

/// An empty span is named by the line before it.
fn span(start: usize, end: usize) -> String {
    format!("{},{}", start + usize::from(end > start), end - start)
}

fn push_lines(diff: &mut String, sign: char, lines: &[&str]) {
    for line in lines {
        diff.push(sign);
        diff.push_str(line);
        if !line.ends_with('\n') {
            diff.push_str("\n\\ No newline at end of file\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::mutation::Random;

    #[test]
    fn hunks_carry_context_and_real_line_endings() {
        let old = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\nend";
        let new = "1\r\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\nend\n";
        let expected = "--- a/f\n+++ b/f\n@@ -1,4 +1,4 @@\n-1\n+1\r\n 2\n 3\n 4\n@@ -9,4 +9,4 @@\n 9\n 10\n 11\n\
                        -end\n\\ No newline at end of file\n+end\n";
        assert_eq!(unified("f", old, new), expected);
        assert_eq!(unified("f", "", "a\n"), "--- a/f\n+++ b/f\n@@ -0,0 +1,1 @@\n+a\n");
        assert_eq!(unified("f", old, old), "");
    }

    fn longest_common(old: &[&str], new: &[&str]) -> usize {
        let mut table = vec![vec![0; new.len() + 1]; old.len() + 1];
        for (row, left) in old.iter().enumerate() {
            for (column, right) in new.iter().enumerate() {
                let diagonal = table[row][column] + usize::from(left == right);
                table[row + 1][column + 1] = diagonal.max(table[row][column + 1]).max(table[row + 1][column]);
            }
        }
        table[old.len()][new.len()]
    }

    #[test]
    fn differences_are_true_and_shortest() {
        let mut random = Random(1);
        let mut sample = || (0..random.below(12)).map(|_| ["a\n", "b\n", "c\n"][random.below(3)]).collect();
        for _ in 0..3000 {
            let (old, new): (Vec<&str>, Vec<&str>) = (sample(), sample());
            let mut rebuilt = old.clone();
            for difference in differences(&old, &new).into_iter().rev() {
                rebuilt.splice(difference.old, new[difference.new].iter().copied());
            }
            assert_eq!(rebuilt, new);
            assert_eq!(origins(&old, &new).iter().flatten().count(), longest_common(&old, &new));
            assert_eq!(unified("f", &old.concat(), &new.concat()).is_empty(), old == new);
        }
    }

    #[test]
    fn unrelated_texts_are_replaced_whole() {
        let (old, new) = (vec!["a"; 3000], vec!["b"; 3000]);
        assert_eq!(differences(&old, &new), [Difference { old: 0..3000, new: 0..3000 }]);
    }
}
