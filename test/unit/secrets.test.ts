import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { redactSecrets } from "../../secrets";
import { parseStored } from "../../store/format";
import { readEntriesFromEnd } from "../../store/omp-session-file";
import { readRecord } from "../../store/record";
import { SESSION_ENTRY } from "../../store/session-entry";
import { createTempDirectory, START_TIME } from "./helpers";

/** Built at run time, so that a secret scanner finds no key in this file. */
const RANDOM = "Zq7x".repeat(8);
const ERROR = `Key sk-${RANDOM} is disabled`;
const REDACTED_ERROR = "Key [redacted] is disabled";

test.each([
	["Invalid: %s.", `sk-ant-api03-${RANDOM}`],
	["Invalid: %s", "sk-ant-oat01-a"],
	["Incorrect API key provided: %s. See the docs.", "sk-proj-****abcd"],
	["Incorrect API key provided: %s.", "letmein"],
	["Unknown %s!", RANDOM],
	["Unknown %s", `${RANDOM}+a/b==`],
	["Unknown %s", "QWerTYuiOPasDFghJKlzXCvb"],
	["Unknown %s", "0b9f6c1e-52d7-4c3a-9e41-7a1d2c3b4e5f"],
	["Expired %s", `eyJhbGci.${RANDOM}.c2ln`],
	["GET https://gateway.test/v1?key=%s&alt=sse", "abc"],
	["connect to http://%s@proxy.test:3128 failed", "user:hunter"],
	["Authorization: Basic %s", "dXNlcjpw"],
	["got Bearer %s instead", "my-gateway-pass"],
	["x-api-key: %s is wrong", "local_proxy"],
	["API key %s is wrong", "team2027"],
	["Invalid API key '%s'", "opensesame"],
	['{"api_key":"%s"}', "opensesame"],
	[String.raw`{\"password\": \"%s\"}`, "opensesame"],
	["Bad %s here", "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----"],
])("%j is redacted of %j, and redacting again changes nothing", (template, secret) => {
	const expected = template.replace("%s", "[redacted]");
	expect(redactSecrets(template.replace("%s", secret))).toBe(expected);
	expect(redactSecrets(expected)).toBe(expected);
});

test.each([
	"This request would exceed your account's rate limit. Please try again later.",
	"max_tokens: 200000 > 64000, the maximum for claude-sonnet-4-5-20250929",
	"Qwen/Qwen3-Coder-480B-A35B-Instruct is unavailable (req_011CXa7b9Zq7xZq7xZq7x)",
	"ServiceQuotaExceededException: GenerateRequestsPerDayPerProjectPerModel-FreeTier",
	"The access token expired at 1735700402000. See https://platform.example.test/account/api-keys",
	"invalid x-api-key",
	"Basic authentication is not supported, and the token limit is 200000",
])("%j is unchanged", text => {
	expect(redactSecrets(text)).toBe(text);
});

function writeTempFile(content) {
	const path = join(createTempDirectory(), "file");
	writeFileSync(path, `${JSON.stringify(content)}\n`);
	return path;
}

const readSample = name => JSON.parse(readFileSync(join(import.meta.dirname, "../formats", name), "utf8"));

test("an error that an earlier release stored is redacted when it is read", () => {
	const error = { kind: "other", provider: "anthropic", status: 400, detail: ERROR };
	const line = { at: START_TIME, decision: { code: "failed", error } };
	const record = readRecord(writeTempFile({ ...readSample("record-v2.json"), outcome: line, log: [line] })).value;
	const entry = parseStored(SESSION_ENTRY, { version: 2, session: "id", line }).value;
	for (const { decision } of [record.outcome, record.log[0], entry.line]) {
		expect(decision.error.detail).toBe(REDACTED_ERROR);
	}

	const log = [{ at: START_TIME, kind: "gaveUp", text: ERROR }];
	const recordV1 = readRecord(writeTempFile({ ...readSample("entry-v1.json"), log })).value;
	expect(recordV1.log[0].decision.text).toBe(REDACTED_ERROR);
});

test("the result of a subagent is redacted if it failed", () => {
	const readResult = exitCode => {
		const message = {
			toolName: "task",
			content: [{ type: "text", text: ERROR }],
			details: { results: [{ exitCode }] },
		};
		const [entry] = readEntriesFromEnd(writeTempFile({ type: "message", message }), 1000);
		return entry.message.content[0].text;
	};
	expect([readResult(1), readResult(0)]).toEqual([REDACTED_ERROR, ERROR]);
});
