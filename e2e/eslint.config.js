import js from "@eslint/js";
import globals from "globals";

// It is run from the repository's root, so that it reaches the console's scripts too.
export default [
  js.configs.recommended,
  { files: ["e2e/**"], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ["internal/console/**"], languageOptions: { globals: globals.browser } },
];
