import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["**/dist", "target", "**/*.generated.ts"]),
  js.configs.recommended,
  typescript.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "@typescript-eslint/no-unused-vars": [
        "error",
        { argsIgnorePattern: "^_", ignoreUsingDeclarations: true, ignoreRestSiblings: true },
      ],
      "no-restricted-properties": [
        "error",
        { property: "insertAdjacentHTML", message: "Text from pages and agents must stay text." },
      ],
      "no-restricted-syntax": [
        "error",
        {
          selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']",
          message: "Text from pages and agents must stay text.",
        },
      ],
    },
  },
  {
    // Tests read JSON replies whose shape is the very thing they assert.
    files: ["e2e/**"],
    ignores: ["e2e/example/**"],
    rules: { "@typescript-eslint/no-explicit-any": "off" },
  },
);
