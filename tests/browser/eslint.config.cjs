const { configs } = require("@eslint/js");
const globals = require("globals");

const PARSES_HTML = ["innerHTML", "outerHTML", "insertAdjacentHTML", "createContextualFragment", "setHTMLUnsafe"];

module.exports = [
  configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 120],
      "max-lines": ["error", 500],
      "no-eval": "error",
      "no-restricted-properties": ["error", ...PARSES_HTML.map((property) => ({ property }))],
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
    },
  },
  { files: ["src/server/**", "tests/browser/**"], languageOptions: { globals: globals.browser } },
  { ignores: ["src/server/**"], languageOptions: { globals: globals.node } },
];
