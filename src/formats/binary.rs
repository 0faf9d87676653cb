//! What binary formats share: little-endian fields, hexadecimal and the CRC-32.

/// The number in `width` bytes at `at`; 0 when they lie past the end.
pub fn number(bytes: &[u8], at: usize, width: usize) -> u64 {
    let field = bytes.get(at..at + width).unwrap_or_default();
    field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The byte that two hexadecimal digits at the start spell.
pub fn hex_byte(digits: &[u8]) -> Option<u8> {
    let digit = |index: usize| char::from(*digits.get(index)?).to_digit(16);
    Some((digit(0)? * 16 + digit(1)?) as u8)
}

/// Continues a CRC-32, which starts at 0.
pub fn crc32(checksum: u32, bytes: &[u8]) -> u32 {
    static TABLE: [u32; 256] = {
        let (mut table, mut step) = ([0; 256], 0);
        while step < 256 * 8 {
            let value = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
            table[step / 8] = value >> 1 ^ if value & 1 == 1 { 0xEDB8_8320 } else { 0 };
            step += 1;
        }
        table
    };
    let mut state = !checksum;
    for &byte in bytes {
        state = TABLE[usize::from(state as u8 ^ byte)] ^ state >> 8;
    }
    !state
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checksum_is_the_standard_one() {
        assert_eq!(crc32(crc32(0, b"1234"), b"56789"), 0xCBF4_3926);
    }
}
