import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { NO_HISTORY, selectRecentHistory } from "../../registry/history-selectors";
import { SessionList } from "../../registry/list";
import { readPartialRecord } from "../../store/partial-record";
import { readRecord, writeRecordFile } from "../../store/record";
import { readIndexedRecordFile } from "../../store/record-layout";
import { createReport, selectReportHistory } from "../../tasks/report";
import { DAY, HOUR } from "../../time";
import { createActivity, createRecord, STOP, writeRecord } from "../support/fixtures";
import { createTempDirectory } from "./helpers";

const WHOLE_HISTORY = () => 0;
const getSamplePath = name => join(import.meta.dirname, "../formats", name);
const createRecordPath = () => join(createTempDirectory(), "record.json");

test("a partial read has the entries from the selected time on, in a log of any order and text", () => {
	const path = createRecordPath();
	const text = fc.oneof(fc.string({ unit: "binary" }), fc.constant('\n],"checksum":0}'));
	const entry = fc.record({ at: fc.nat(100), decision: fc.record({ code: fc.constant("problem"), text }) });
	const property = fc.property(
		fc.array(entry, { maxLength: 70, size: "max" }),
		fc.nat(101),
		text,
		(log, since, name) => {
			const record = createRecord({ log, name });
			writeRecordFile(path, record);
			expect(readIndexedRecordFile(path)).toBeDefined();
			expect(readRecord(path).value).toEqual(record);
			const expected = { ...record, log: log.filter(({ at }) => at >= since) };
			expect(readPartialRecord(path, () => since).value.record).toEqual(expected);
		},
	);
	fc.assert(property, { numRuns: 50 });
});

test.each(["entry-v1.json", "record-v2.json", "record-v3.json"])("%s opens whole, and as a header", name => {
	const { value: record } = readRecord(getSamplePath(name));
	expect(record.log).not.toEqual([]);
	expect(readPartialRecord(getSamplePath(name), WHOLE_HISTORY).value.record).toEqual(record);
	const expected = { ...record, log: [], spans: record.spans.slice(-1) };
	expect(readPartialRecord(getSamplePath(name), NO_HISTORY).value.record).toEqual(expected);
});

test("record-v3 is read by its index", () => {
	expect(readIndexedRecordFile(getSamplePath("record-v3.json"))).toBeDefined();
});

test.each([
	["a log entry is invalid", text => text.replace('"resumed"', '"resumes"'), "damaged"],
	["a span is invalid", text => text.replace('"working"', '"walking"'), "damaged"],
	["the file is truncated", text => text.slice(0, -200), "damaged"],
	["the file is empty", () => "", "damaged"],
	["the version is later", text => text.replace('"version":3', '"version":4'), "later"],
	["the lines end in CRLF", text => text.replaceAll("\n", "\r\n"), "ok"],
	["the file is indented", text => JSON.stringify(JSON.parse(text), null, 2), "ok"],
])("a read of the header has the result of a whole read if %s", (_, edit, kind) => {
	const path = createRecordPath();
	writeRecordFile(path, createRecord());
	writeFileSync(path, edit(readFileSync(path, "utf8")));
	const { value: _record, ...expected } = readRecord(path);
	expect(expected.kind).toBe(kind);
	expect(readPartialRecord(path, NO_HISTORY)).toMatchObject(expected);
});

/** Writes sessions whose status or report depends on an entry from three days ago. */
function writeOldSessions() {
	const directory = createTempDirectory();
	const at = Date.now() - 3 * DAY;
	const started = { at: at - HOUR, decision: { code: "started", text: "Fix the rounding" } };
	const crashed = { at, decision: { code: "crashed", exitCode: 137, action: "off" } };
	const heldUp = { at, decision: { code: "heldUp", stop: STOP, by: "editor" } };
	const finished = createActivity("idle", { code: "finished", text: "Done." });
	const wait = { stop: STOP, stage: "editor", dueAt: at - HOUR, subagents: 0 };
	const { server } = writeRecord(directory, { name: "held-up", wait, log: [started, heldUp] }, true);
	onTestFinished(() => void server.close());
	writeRecord(directory, { name: "crashed", ...createActivity("asking", undefined, at), log: [started, crashed] });
	writeRecord(directory, {
		name: "exited",
		...createActivity("working", undefined, at),
		log: [started],
		endedBy: "exit",
	});
	writeRecord(directory, { name: "long-run", ...finished, log: [started, finished.outcome], endedBy: "user" });
	writeRecord(directory, { name: "old", ...createActivity("idle", finished.outcome.decision, at), endedBy: "user" });
	return directory;
}

async function listSessions(directory, ...selectors) {
	const list = new SessionList(directory);
	onTestFinished(() => list.close());
	for (const selector of selectors.slice(0, -1)) await list.read(selector);
	return (await list.read(selectors.at(-1))).all;
}

test("a session's status does not depend on the selected history", async () => {
	const directory = writeOldSessions();
	const omitHistory = sessions => sessions.map(({ log: _log, spans: _spans, ...fields }) => fields);
	const expected = omitHistory(await listSessions(directory, WHOLE_HISTORY));
	expect(expected.map(({ status }) => status.label)).toContain("held-up");
	for (const selector of [NO_HISTORY, selectRecentHistory(Date.now() - DAY)]) {
		expect(omitHistory(await listSessions(directory, selector))).toEqual(expected);
	}
});

test("the report's history gives the report of the whole history, after a narrower read too", async () => {
	const [directory, now] = [writeOldSessions(), Date.now()];
	const input = { backlog: { tasks: [], activeBacklogs: [] }, since: now - DAY, now, weeklySamples: [] };
	const sessions = await listSessions(directory, NO_HISTORY, selectReportHistory(input.since));
	const expected = createReport({ ...input, sessions: await listSessions(directory, WHOLE_HISTORY) });
	expect(expected.entries.map(({ title }) => title)).toEqual(Array(4).fill("Fix the rounding"));
	expect(createReport({ ...input, sessions })).toEqual(expected);
	expect(sessions.find(({ name }) => name === "old").log).toEqual([]);
});

test("by default, only a session that has ended with no work left and has no task is listed without its log", async () => {
	const directory = writeOldSessions();
	const launch = { name: "task", args: [], extra: [], taskId: 1 };
	writeRecord(directory, { name: "task", wait: null, spans: [], endedBy: "switch", launch });
	const sessions = await listSessions(directory);
	expect(sessions).toHaveLength(6);
	expect(sessions.flatMap(({ name, log }) => (log.length === 0 ? name : [])).sort()).toEqual(["long-run", "old"]);
});
