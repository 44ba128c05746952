import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { reduceEpisode } from "../../episode/reducer";
import { INITIAL_EPISODE } from "../../episode/state";
import { formatBlockName, formatLogEntry } from "../../presentation/wording";
import { DEFAULTS } from "../../settings";
import { describeParseError, parseStored } from "../../store/format";
import { claimNotification } from "../../store/notified";
import { readRecord } from "../../store/record";
import { SESSION_ENTRY } from "../../store/session-entry";
import { readSuccessfulRequests, recordSuccessfulRequest } from "../../store/successful-requests";
import { readUsageFile, writeProviderUsage } from "../../store/usage-file";
import { HOUR, MINUTE, SECOND } from "../../time";
import { EMPTY_USAGE } from "../../usage-client";
import { createTempDirectory } from "./helpers";

/** When the requests in the samples failed, and when their limit resets. */
const SINCE = 1735696802108;
const RESET = 1735700402000;
const MARGIN = DEFAULTS.marginSeconds * SECOND;

const getSamplePath = name => join(import.meta.dirname, "../formats", name);
const readSample = name => JSON.parse(readFileSync(getSamplePath(`${name}.json`), "utf8"));

/** The in-memory form of stored content, in which a usage window's `spent` key is `exhausted`. */
const toInMemory = stored => JSON.parse(JSON.stringify(stored).replaceAll('"spent":', '"exhausted":'));

const WAIT_KEYS = {
	meters: "utilization",
	login: "accountName",
	failedTries: "failedAttempts",
	triedForMs: "retryElapsedMs",
};

/** Renames the keys of a stored wait or block to those of session entry version 3. */
const migrateWaitKeys = stored =>
	JSON.parse(JSON.stringify(stored).replace(/"(\w+)":/g, (_, key) => `"${WAIT_KEYS[key] ?? key}":`));

function createDirectoryWith(name, content) {
	const dir = createTempDirectory();
	writeFileSync(join(dir, name), typeof content === "string" ? content : JSON.stringify(content));
	return dir;
}

function restoreEpisode(entry) {
	const event = { type: "opened", snapshot: parseStored(SESSION_ENTRY, entry).value.state, restoreMode: "ifNotDue" };
	return reduceEpisode(INITIAL_EPISODE, event, { now: SINCE + MINUTE, settings: DEFAULTS, failsOnOutage: false }).state;
}

describe("what release 0.1 stored opens whole", () => {
	test("a session record, with its wait and its log", () => {
		const { version: _, closed: __, wait, log, ...unchanged } = readSample("entry-v1");
		const { value } = readRecord(getSamplePath("entry-v1.json"));
		expect(value).toMatchObject({ ...unchanged, endedBy: null, wait: { stage: "waiting", dueAt: wait.resumeAt } });
		expect(formatBlockName(value.wait.stop)).toBe(wait.limit);
		expect(value.log.map(line => [line.at, formatLogEntry(line, SINCE)])).toEqual(
			log.map(({ at, text }) => [at, text]),
		);
	});

	test("the entries in a session file", () => {
		const lines = readFileSync(getSamplePath("session-v1.jsonl"), "utf8").trim().split("\n");
		const entries = lines.flatMap(line => JSON.parse(line).data ?? []);
		const texts = entries.map(entry => formatLogEntry(parseStored(SESSION_ENTRY, entry).value.line, SINCE));
		expect(texts).toEqual([
			expect.stringContaining("Checking the report"),
			expect.stringContaining("Resuming at 03:00"),
		]);
		const { source: _, ...block } = migrateWaitKeys(entries[1].state.phase.wait.block);
		expect(restoreEpisode(entries[1]).phase).toMatchObject({ kind: "waiting", wait: { block, dueAt: RESET + SECOND } });
	});

	test.each([
		["confirming", "waiting", { dueAt: SINCE + HOUR + MARGIN }],
		["confirmingBlind", "waiting", { dueAt: SINCE + 15 * MINUTE + MARGIN }],
		["waiting", "waiting", { dueAt: RESET + SECOND, block: { cause: "limit", basis: "report" } }],
		["backingOff", "waiting", { dueAt: RESET + 15 * SECOND, failedAttempts: 3, retryElapsedMs: 14 * SECOND }],
		["guessing", "waiting", { block: { basis: "latest" } }],
		["pausing", "waiting", { block: { cause: "pause" } }],
		["hosted", "waiting", { dueAt: RESET + MARGIN }],
		["trying", "offered", { block: { resetAt: RESET } }],
		["offered", "offered", { block: { resetAt: RESET } }],
	])("a wait that was %s is now %s", (name, kind, wait) => {
		expect(restoreEpisode(readSample("phases-v1")[name])).toMatchObject({ resumes: 2, phase: { kind, wait } });
	});

	test("a cancel, an overridden pause and /auto-resume off", () => {
		const { idle } = readSample("phases-v1");
		const overrides = { pauseOverrides: { "anthropic:5h": RESET }, enabledOverride: false };
		expect(parseStored(SESSION_ENTRY, idle).value.state).toEqual({
			wait: null,
			resumes: 2,
			isCancelled: true,
			...overrides,
		});
	});

	test("the usage reports", () => {
		const stored = readSample("usage-v1");
		const { value } = readUsageFile(createDirectoryWith("usage.json", stored));
		expect(value.providers.anthropic.accounts).toEqual(toInMemory(stored.accounts));
	});

	test("the notifications, which are not sent again", () => {
		const stored = readSample("notified-v1");
		const dir = createDirectoryWith("notified.json", stored);
		const block = { ...stored.sent[0], cause: "limit", basis: "report" };
		expect(claimNotification(dir, "ntfy", "blocked", block, SINCE)).toBe(false);
		expect(claimNotification(dir, "ntfy", "resumed", block, SINCE)).toBe(true);
	});
});

function migrateSessionEntry({ session, line, enabled, state }) {
	const { wait, resumes, dismissed: isCancelled, pausesOverriddenUntil: pauseOverrides, queue } = state;
	const snapshot = { wait: migrateWaitKeys(wait), resumes, isCancelled, pauseOverrides, enabledOverride: enabled };
	const added = queue.map(text => ({ id: expect.any(String), chunks: [text] }));
	return { session, line, state: snapshot, prompts: { cleared: true, added } };
}

const READERS = {
	"record-v2": content => readRecord(join(createDirectoryWith("record.json", content), "record.json")),
	"session-entry-v2": content => parseStored(SESSION_ENTRY, content),
	"usage-v2": content => readUsageFile(createDirectoryWith("usage.json", content)),
};

describe.each(Object.entries(READERS))("%s", (name, read) => {
	test("opens with nothing lost", () => {
		const expected = (name === "session-entry-v2" ? migrateSessionEntry : toInMemory)(readSample(name));
		expect(read(readSample(name))).toEqual({
			kind: "ok",
			value: { ...expected, version: expect.any(Number) },
		});
	});

	test("reports a later version, and damaged content", () => {
		expect(describeParseError(read({ version: 99 }))).toContain("later release");
		for (const content of [{ version: 2 }, {}, null, "{"])
			expect(describeParseError(read(content))).toContain("damaged");
	});
});

test("served-v1 opens with nothing lost", () => {
	const expected = readSample("served-v1").requests.map(request => ({ ...request, windowIds: [] }));
	expect(readSuccessfulRequests(createDirectoryWith("served.json", readSample("served-v1")))).toEqual(expected);
});

test("served-v2 opens with nothing lost", () => {
	expect(readSuccessfulRequests(createDirectoryWith("served.json", readSample("served-v2")))).toEqual(
		readSample("served-v2").requests,
	);
});

test("usage-v3 is written back unchanged", () => {
	const directory = createDirectoryWith("usage.json", readSample("usage-v3"));
	writeProviderUsage(directory, "anthropic", readUsageFile(directory).value.providers.anthropic);
	expect(JSON.parse(readFileSync(join(directory, "usage.json"), "utf8"))).toEqual(readSample("usage-v3"));
});

test.each([
	["usage.json", dir => writeProviderUsage(dir, "anthropic", EMPTY_USAGE)],
	["served.json", dir => recordSuccessfulRequest(dir, readSample("served-v2").requests[0])],
	["notified.json", dir => claimNotification(dir, "ntfy", "blocked", readSample("notified-v1").sent[0], SINCE)],
])("%s is not overwritten if a later release wrote it, and rebuilt if it is damaged", (name, write) => {
	const readAfterWrite = content => {
		const dir = createDirectoryWith(name, content);
		write(dir);
		return JSON.parse(readFileSync(join(dir, name), "utf8"));
	};
	expect(readAfterWrite({ version: 99, news: true })).toEqual({ version: 99, news: true });
	expect(readAfterWrite('{"version":')).toHaveProperty("version");
});

test("a usage window with no label is labelled with its id", () => {
	const stored = readSample("usage-v1");
	stored.accounts[0].windows[0].label = undefined;
	const { value } = readUsageFile(createDirectoryWith("usage.json", stored));
	expect(value.providers.anthropic.accounts[0].windows[0].label).toBe("anthropic:5h");
});
