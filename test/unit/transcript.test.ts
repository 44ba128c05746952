import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readPreviewMessages, readRecentMessages } from "../../dashboard/transcript";
import { createMessageLine, writeSessionFile } from "../support/fixtures";
import { createTempDirectory } from "./helpers";

test("a transcript follows the active branch, and ignores a half-written last line", () => {
	const file = writeSessionFile(join(createTempDirectory(), "s.jsonl"), 4);
	appendFileSync(file, createMessageLine(4, "Another way", 1) + createMessageLine(5, "Half").slice(0, 40));
	expect(readRecentMessages(file, 1000).map(({ text }) => text)).toEqual(["Message 0", "Message 1", "Another way"]);
});

test("a transcript stops at its line limit, with characters whole across read boundaries", () => {
	const file = writeSessionFile(join(createTempDirectory(), "s.jsonl"), 900, n => `${"語".repeat(333)}\n${n}`);
	const messages = readRecentMessages(file, 1000);
	expect(messages.map(({ text }) => text)).toEqual(
		Array.from({ length: 500 }, (_, i) => `${"語".repeat(333)}\n${400 + i}`),
	);
	expect(readRecentMessages(`${file}.missing`, 1000)).toEqual([]);
});

test("an answer's tool calls are kept apart from its Markdown, and a preview has no markup", () => {
	const content = [
		{ type: "text", text: "Run **all** tests" },
		{ type: "toolCall", name: "bash", arguments: { i: "Test", command: "ls *.ts *.js" } },
	];
	const file = join(createTempDirectory(), "s.jsonl");
	const entry = { type: "message", id: "a", parentId: null, message: { role: "assistant", content } };
	appendFileSync(file, `${JSON.stringify(entry)}\n`);
	const toolCalls = "→ Test (bash)\n$ ls *.ts *.js";
	expect(readRecentMessages(file, 1000)).toMatchObject([{ text: "Run **all** tests", toolCalls, isTruncated: false }]);
	expect(readPreviewMessages(file)).toEqual([{ id: "a", role: "assistant", text: `Run all tests\n${toolCalls}` }]);
});
