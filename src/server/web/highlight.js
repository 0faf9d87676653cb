// Colours code by the shapes that languages share, and diffs by their first column.

import { make } from "./dom.js";

/** Longer code stays plain, and so do the lines of a longer diff. */
const MAX_CHARACTERS = 60_000;
const MAX_DIFF_LINES = 5000;

const KEYWORDS = new Set(
  `abstract and as assert async await begin break case catch class const continue crate def default defer del
  do done dyn elif else end enum esac except export extends extern fi final finally fn for foreach from func
  function global go if impl implements import in instanceof interface is lambda let local loop match mod
  module move mut namespace new not of or override package pass private protected pub public raise ref require
  return self sizeof static struct super switch then this throw trait try type typedef typeof union unless
  unsafe until use using var virtual void when where while with yield`.split(/\s+/),
);
const SQL_KEYWORDS = new Set(
  `alter and as asc by case create delete desc distinct drop else end from group having in index inner insert
  into is join key left like limit not on or order primary select set table then union update values when where
  with`.split(/\s+/),
);
const CONSTANTS = new Set(["true", "false", "null", "nil", "undefined", "True", "False", "None", "NULL"]);

const DOUBLE_QUOTED = /"(?:\\[^]|[^"\\\n])*"/;
const SINGLE_QUOTED = /(?<!\w)'(?:\\[^]|[^'\\\n])*'/;
const BLOCK_COMMENT = /\/\*[^]*?(?:\*\/|$)/;
const LINE_COMMENT = /(?<!:)\/\/.*/;

/** The languages' names, their comments and their strings. The last row is for all others. */
const FAMILIES = [
  {
    names: /^(py|python|sh|bash|zsh|fish|shell|console|rb|ruby|perl|r|ya?ml|toml|ini|make|makefile|dockerfile)$/,
    comments: [/(?<!\S)#.*/],
    strings: [/"""[^]*?(?:"""|$)/, /'''[^]*?(?:'''|$)/, DOUBLE_QUOTED, /'(?:\\[^]|[^'\\\n])*'/],
  },
  { names: /^(sql|lua|haskell|hs)$/, comments: [/--.*/, BLOCK_COMMENT], strings: [DOUBLE_QUOTED, SINGLE_QUOTED] },
  { names: /^(html|xml|svg|vue)$/, comments: [/<!--[^]*?(?:-->|$)/], strings: [DOUBLE_QUOTED] },
  // A lone quote starts a lifetime.
  { names: /^(rs|rust)$/, comments: [LINE_COMMENT, BLOCK_COMMENT], strings: [DOUBLE_QUOTED, /'(?:\\.|[^'\\])'/] },
  { names: /./, comments: [LINE_COMMENT, BLOCK_COMMENT], strings: [DOUBLE_QUOTED, SINGLE_QUOTED, /`[^`]*`/] },
];

/**
 * @param {string} code
 * @param {string} language
 */
export function highlight(code, language) {
  if (language === "diff" || language === "patch") return highlightDiff(code);
  const family = FAMILIES.find(({ names }) => names.test(language));
  if (!family || /^(text|txt|plaintext|md|markdown|csv|log)$/.test(language) || code.length > MAX_CHARACTERS) {
    return make("code", "", code);
  }
  const anyOf = (/** @type {RegExp[]} */ patterns) => patterns.map(({ source }) => source).join("|");
  const tokens = new RegExp(`(${anyOf(family.comments)})|(${anyOf(family.strings)})|(\\d[\\w.]*)|\\w+`, "g");
  const element = make("code");
  let position = 0;
  for (const match of code.matchAll(tokens)) {
    const [token, comment, string, number] = match;
    const kind = comment ? "comment" : string ? "string" : number ? "number" : wordKind(match, language);
    if (!kind) continue;
    element.append(code.slice(position, match.index), make("span", `token-${kind}`, token));
    position = match.index + token.length;
  }
  element.append(code.slice(position));
  return element;
}

/**
 * @param {RegExpExecArray} match
 * @param {string} language
 */
function wordKind({ 0: word, index, input }, language) {
  if (/html|xml|svg|vue/.test(language)) {
    return /<\/?$/.test(input.slice(Math.max(0, index - 2), index)) ? "keyword" : "";
  }
  if (CONSTANTS.has(word)) return "number";
  const isKeyword = language === "sql" ? SQL_KEYWORDS.has(word.toLowerCase()) : KEYWORDS.has(word);
  if (isKeyword && input[index - 1] !== ".") return "keyword";
  if (/^!?\(/.test(input.slice(index + word.length, index + word.length + 2))) return "function";
  return /^[A-Z]\w*[a-z]/.test(word) ? "type" : "";
}

/** @param {string} diff */
export function highlightDiff(diff) {
  const lines = diff.replace(/\n$/, "").split("\n");
  const element = make("code", "diff");
  // A removed line that starts with `-- ` is no file's name.
  const namesFile = (/** @type {number} */ index) =>
    lines[index]?.startsWith("--- ") && lines[index + 1]?.startsWith("+++ ") && lines[index + 2]?.startsWith("@@");
  lines.slice(0, MAX_DIFF_LINES).forEach((line, index) => {
    const kind = { "+": "added", "-": "removed", "@": "hunk" }[line.charAt(0)] ?? "";
    element.append(make("span", namesFile(index) || namesFile(index - 1) ? "file" : kind, `${line}\n`));
  });
  element.append(lines.slice(MAX_DIFF_LINES).join("\n"));
  return element;
}
