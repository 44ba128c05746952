import { expect, test } from "vitest";
import { parseOpenItems } from "../../tasks/markdown-list";

test.each([
	["bullets of any kind", "- A\n* B\n+ C\n• D\n– E", ["A", "B", "C", "D", "E"]],
	["numbers", "1. A\n2) B\n10. C", ["A", "B", "C"]],
	["checkboxes", "- [ ] A\n- [x] B\n- [X] C\n- [] D\n- [-] E\n- [ ]F\n- [x]G\n1. [ ] H", ["A", "D", "F", "H"]],
	["checkboxes with no bullet", "[ ] A\n[x] B\n[ ] C", ["A", "C"]],
	["markers with no space", "-A\n-B\n1.C\n2.D", ["A", "B", "C", "D"]],
	["a struck-through item", "- ~~A~~\n- Replace ~~B~~ with C", ["Replace ~~B~~ with C"]],
	["a link, which is no checkbox", "- [x](https://example.test) is down", ["[x](https://example.test) is down"]],
	["CRLF and CR", "- A\r\n  more\r\n- B\r- C", ["A\nmore", "B", "C"]],
	["blank lines and empty items", "\n\n- [ ] A\n\n\n-\n- [ ]\n\n- [ ] B\n", ["A", "B"]],
	["headings and prose", "# Tonight\nSome notes.\n- A\n\n## Later\n\n- B\n\nThe end.", ["A", "B"]],
	["labels with no blank line", "Backend:\n- A\nFrontend:\n- B\n**Docs**\n1. C", ["A", "B", "C"]],
	["front matter", "---\ntags:\n  - work\n---\n- A", ["A"]],
	["a comment", "<!--\n- A\n-->\n- B", ["B"]],
	["nested lines", "- A\n  - one\n  - [x] two\n\n  More.\n- B", ["A\n- one\n- [x] two\n\nMore.", "B"]],
	["a wrapped line with no indent", "- A\ngoes on\n- B", ["A\ngoes on", "B"]],
	["two spaces below a number", "1. A\n  - one\n2. B", ["A\n  - one", "B"]],
	["a nested code block", "- A\n  ```\n  - no task\n  ```\n- B", ["A\n```\n- no task\n```", "B"]],
	["a code block with no indent", "- A\n```diff\n-old\n```\n- B", ["A\n\n```diff\n-old\n```", "B"]],
	["an indented list", "Tonight:\n\n    - A\n    - B", ["A", "B"]],
	["an open box below a closed item", "- [x] A\n  - a note\n  - [ ] B\n  - [x] C", ["B"]],
	["inline Markdown", "- Fix `a < b` in **sum_all** & co", ["Fix `a < b` in **sum_all** & co"]],
	["terminal colour codes", "\x1b[32m- A\x1b[0m\n- B", ["A", "B"]],
	["no list", "Fix the rounding.", []],
])("a list with %s", (_, markdown, expected) => {
	expect(parseOpenItems(markdown)).toEqual(expected);
});

test("items nested with a tab stay with their parent", () => {
	expect(parseOpenItems("- A\n\t- one\n- B")).toEqual([expect.stringMatching(/^A\n\s*- one$/), "B"]);
});
