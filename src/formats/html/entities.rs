//! Character references: HTML 4's names, and HTML 5's for punctuation.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::text::Encoding;

/// The names of U+00A0 to U+00FF, in order.
const LATIN_1: &str = "\
    nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn sup2 \
    sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc \
    Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve \
    Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig agrave aacute \
    acirc atilde auml aring aelig ccedil egrave eacute ecirc euml igrave iacute icirc iuml eth ntilde \
    ograve oacute ocirc otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn yuml";

/// Each word is a name, then its character.
const OTHERS: &str = "\
    amp& lt< gt> quot\" OEligŒ oeligœ ScaronŠ scaronš YumlŸ fnofƒ circˆ tilde˜ AlphaΑ BetaΒ GammaΓ \
    DeltaΔ EpsilonΕ ZetaΖ EtaΗ ThetaΘ IotaΙ KappaΚ LambdaΛ MuΜ NuΝ XiΞ OmicronΟ PiΠ RhoΡ SigmaΣ TauΤ \
    UpsilonΥ PhiΦ ChiΧ PsiΨ OmegaΩ alphaα betaβ gammaγ deltaδ epsilonε zetaζ etaη thetaθ iotaι kappaκ \
    lambdaλ muμ nuν xiξ omicronο piπ rhoρ sigmafς sigmaσ tauτ upsilonυ phiφ chiχ psiψ omegaω thetasymϑ \
    upsihϒ pivϖ ensp\u{2002} emsp\u{2003} thinsp\u{2009} zwnj\u{200C} zwj\u{200D} lrm\u{200E} \
    rlm\u{200F} ndash– mdash— lsquo‘ rsquo’ sbquo‚ ldquo“ rdquo” bdquo„ dagger† Dagger‡ bull• hellip… \
    permil‰ prime′ Prime″ lsaquo‹ rsaquo› oline‾ frasl⁄ euro€ imageℑ weierp℘ realℜ trade™ alefsymℵ larr← \
    uarr↑ rarr→ darr↓ harr↔ crarr↵ lArr⇐ uArr⇑ rArr⇒ dArr⇓ hArr⇔ forall∀ part∂ exist∃ empty∅ nabla∇ \
    isin∈ notin∉ ni∋ prod∏ sum∑ minus− lowast∗ radic√ prop∝ infin∞ ang∠ and∧ or∨ cap∩ cup∪ int∫ there4∴ \
    sim∼ cong≅ asymp≈ ne≠ equiv≡ le≤ ge≥ sub⊂ sup⊃ nsub⊄ sube⊆ supe⊇ oplus⊕ otimes⊗ perp⊥ sdot⋅ lceil⌈ \
    rceil⌉ lfloor⌊ rfloor⌋ lang⟨ rang⟩ loz◊ spades♠ clubs♣ hearts♥ diams♦ apos' lbrace{ rbrace} lbrack[ \
    rbrack] lsqb[ rsqb] lcub{ rcub} lpar( rpar) vert| ast* num# dollar$ percnt% plus+ comma, period. \
    sol/ bsol\\ colon: semi; equals= quest? excl! commat@ lowbar_ grave` check✓ cross✗ star☆ starf★ \
    hyphen‐ dash‐ ZeroWidthSpace\u{200B}";

static NAMES: LazyLock<BTreeMap<&str, char>> = LazyLock::new(|| {
    let mut names = BTreeMap::new();
    names.extend(LATIN_1.split(' ').zip('\u{A0}'..));
    for mut word in OTHERS.split(' ').map(str::chars) {
        let letter = word.next_back().unwrap_or_default();
        names.insert(word.as_str(), letter);
    }
    names
});

/// References that are not known stay as they are written.
pub fn decode_entities(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut decoded = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (letter, rest) = reference(piece).unwrap_or(('&', piece));
        decoded.push(letter);
        decoded.push_str(rest);
    }
    decoded
}

/// The character that the text after an `&` names, and what follows it.
fn reference(text: &str) -> Option<(char, &str)> {
    let (radix, text) = match text.as_bytes() {
        [b'#', b'x' | b'X', ..] => (16, &text[2..]),
        [b'#', ..] => (10, &text[1..]),
        _ => (36, text),
    };
    let (name, rest) = text.split_at(text.find(|letter: char| !letter.is_digit(radix)).unwrap_or(text.len()));
    let letter = if radix == 36 {
        // Old pages leave out the semicolon, but `&copy=1` belongs to an address.
        let is_old = |letter: char| matches!(letter, '&' | '<' | '>' | '"' | '\u{A0}'..='\u{FF}');
        let found = *NAMES.get(name)?;
        (rest.starts_with(';') || is_old(found) && !rest.starts_with('=')).then_some(found)?
    } else {
        match u32::from_str_radix(name, radix).ok()? {
            // Word writes Windows-1252's numbers.
            number @ 0x80..0xA0 => Encoding::Windows1252.decode(&[number as u8]).chars().next()?,
            number => char::from_u32(number).filter(|_| number != 0).unwrap_or(char::REPLACEMENT_CHARACTER),
        }
    };
    Some((letter, rest.strip_prefix(';').unwrap_or(rest)))
}
