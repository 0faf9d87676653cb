//! Seeded damage for the parsers' tests: the same inputs on every run.

pub struct Random(pub u64);

impl Random {
    /// A number in `0..bound`, or 0 when that is empty.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound.max(1)
    }
}

/// Calls `check` on `rounds` damaged copies of the samples.
pub fn each(samples: &[&[u8]], rounds: usize, mut check: impl FnMut(&[u8])) {
    let mut random = Random(0x5EED);
    for round in 0..rounds {
        let mut bytes = samples[round % samples.len()].to_vec();
        for _ in 0..=random.below(4) {
            let start = random.below(bytes.len());
            let end = (start + 1 + random.below(16)).min(bytes.len());
            match random.below(7) {
                0 => bytes.truncate(start),
                1 => drop(bytes.drain(start..end)),
                2 => {
                    let (copy, at) = (bytes[start..end].to_vec(), random.below(bytes.len()));
                    bytes.splice(at..at, copy);
                }
                3 => bytes[start..end].fill([0, 0xFF, b'9'][random.below(3)]),
                4 => drop(bytes.splice(start..start, "é漢".bytes())),
                _ if bytes.is_empty() => {}
                _ => bytes[start] = random.below(256) as u8,
            }
        }
        check(&bytes);
    }
}
