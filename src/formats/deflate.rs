//! Deflate (RFC 1951) in both directions, in constant memory. This file holds what the two share.

mod compress;
mod expand;

pub use compress::Deflater;
pub use expand::{inflate, inflated};

/// Takes a stream's bytes, piece by piece.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), String>;

const WINDOW: usize = 32 * 1024;
const LONGEST_MATCH: usize = 258;
const LONGEST_CODE: usize = 15;
const END_OF_BLOCK: usize = 256;
const LITERAL_SYMBOLS: usize = 286;
const DISTANCE_SYMBOLS: usize = 30;
/// The order in which a block's header lists the lengths of the code for code lengths.
const HEADER_ORDER: [u8; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// The least match length of the symbol `257 + index`, and how many extra bits follow it.
fn length_range(index: usize) -> (usize, usize) {
    match index {
        0..8 => (3 + index, 0),
        28 => (LONGEST_MATCH, 0),
        _ => (3 + ((4 + index % 4) << (index / 4 - 1)), index / 4 - 1),
    }
}

/// The least distance of a symbol, and how many extra bits follow it.
fn distance_range(symbol: usize) -> (usize, usize) {
    match symbol {
        0..4 => (1 + symbol, 0),
        _ => (1 + ((2 + symbol % 2) << (symbol / 2 - 1)), symbol / 2 - 1),
    }
}

/// Each symbol's canonical code, with its bits in the order of the stream.
fn codes(lengths: &[u8]) -> Vec<u16> {
    let mut next = [0u32; LONGEST_CODE + 2];
    for &length in lengths.iter().filter(|&&length| length > 0) {
        next[usize::from(length) + 1] += 1;
    }
    for length in 1..=LONGEST_CODE {
        next[length] = (next[length - 1] + next[length]) << 1;
    }
    let mut codes = vec![0; lengths.len()];
    for (symbol, &length) in lengths.iter().enumerate().filter(|&(_, &length)| length > 0) {
        codes[symbol] = (next[usize::from(length)] as u16).reverse_bits() >> (16 - length);
        next[usize::from(length)] += 1;
    }
    codes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::mutation::{self, Random};

    fn compress(bytes: &[u8], piece: usize) -> Vec<u8> {
        let (mut deflater, mut packed) = (Deflater::new(), Vec::new());
        for piece in bytes.chunks(piece) {
            deflater.write(piece, &mut packed);
        }
        deflater.finish(&mut packed);
        packed
    }

    fn expand(mut packed: &[u8]) -> Result<Vec<u8>, String> {
        inflated(&mut packed, usize::MAX)
    }

    fn samples() -> Vec<Vec<u8>> {
        let mut random = Random(7);
        let noise: Vec<u8> = (0..150_000).map(|_| random.below(256) as u8).collect();
        let prose: String = (0..20_000).map(|_| format!("word{} ", random.below(900))).collect();
        // Counts that halve from one symbol to the next ask for codes longer than deflate allows.
        let skewed =
            (0..140_000).flat_map(|_| [random.below(1 << 20).leading_zeros() as u8, noise[random.below(99)]]);
        let skewed = skewed.collect();
        let far = [&noise[..WINDOW], &noise[..WINDOW], &noise[..WINDOW + 1], &noise[..WINDOW]].concat();
        vec![vec![], vec![b'a'], vec![0; 300_000], prose.into_bytes(), skewed, far, noise]
    }

    #[test]
    fn agrees_with_miniz_both_ways() {
        for (index, sample) in samples().iter().enumerate() {
            let ours = compress(sample, [1000, 1 << 20][index % 2]);
            assert!(miniz_oxide::inflate::decompress_to_vec(&ours).unwrap() == *sample, "sample {index}");
            for level in [0, 1, 6] {
                let theirs = miniz_oxide::deflate::compress_to_vec(sample, level);
                assert!(expand(&theirs).unwrap() == *sample, "sample {index}, level {level}");
                assert!(ours.len() <= theirs.len() * 5 / 4 + 64, "sample {index} grew to {}", ours.len());
            }
        }
    }

    #[test]
    fn a_cut_stream_is_an_error() {
        let packed = compress(include_bytes!("deflate.rs"), 4096);
        for end in [0, 1, 40, packed.len() - 1] {
            assert!(expand(&packed[..end]).is_err(), "cut at {end}");
        }
    }

    #[test]
    fn damage_never_gives_other_bytes_than_miniz() {
        let text = &include_bytes!("deflate.rs")[..900];
        let fixed = miniz_oxide::deflate::compress_to_vec(b"abcabcabc abc", 6);
        mutation::each(&[&compress(text, 900), &fixed, &compress(b"xyz", 3)], 1500, |bytes| {
            if let (Ok(ours), Ok(theirs)) = (expand(bytes), miniz_oxide::inflate::decompress_to_vec(bytes)) {
                assert_eq!(ours, theirs);
            }
        });
    }
}
