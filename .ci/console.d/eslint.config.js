import js from "@eslint/js";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"];

export default [
  js.configs.recommended,
  // TypeScript finds undefined names, also across the page's scripts.
  { rules: { "no-undef": "off", eqeqeq: "error", "no-eval": "error", "no-var": "error" } },
  {
    files: ["**/page/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      "no-unused-vars": ["error", { vars: "local", argsIgnorePattern: "^_$" }],
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property }))],
    },
  },
];
