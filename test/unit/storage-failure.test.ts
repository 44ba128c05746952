import { appendFileSync, existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startControlServer } from "../../ipc/server";
import { controlSession } from "../../registry/control";
import { SessionList } from "../../registry/list";
import { readEntriesFromEnd } from "../../store/omp-session-file";
import { getRecordPath, getSocketPath } from "../../store/record";
import { createActivity, writeRecord, writeSessionFile } from "../support/fixtures";
import { createTempDirectory } from "./helpers";

async function listSessions(dir) {
	const list = new SessionList(dir);
	onTestFinished(() => list.close());
	return (await list.read()).sessions;
}

const cancelFirstSession = async dir => controlSession((await listSessions(dir))[0], { type: "cancel" }, dir);

test.each([
	["the last entry", "", "m1"],
	["the last complete entry", '{"type":"message","id":"m2","par', "m1"],
	["the active leaf", '{"type":"model_usage","id":"u","parentId":"m0","activeLeafId":"m1"}\n', "m1"],
])("the cancel of a stopped session is appended as a child of %s", async (_, tail, parentId) => {
	const dir = createTempDirectory();
	const file = writeSessionFile(join(dir, "session.jsonl"), 2);
	appendFileSync(file, tail);
	const { record } = writeRecord(dir, { file });
	expect(await cancelFirstSession(dir)).toMatchObject({ ok: true });
	const [entry] = readEntriesFromEnd(file, 1000);
	expect(entry).toMatchObject({ type: "custom", parentId, data: { session: record.id, cancelled: true } });
});

test("the cancel of a stopped session does not create a missing session file", async () => {
	const dir = createTempDirectory();
	const { record } = writeRecord(dir, { file: join(dir, "session.jsonl") });
	expect(await cancelFirstSession(dir)).toMatchObject({ ok: true });
	expect(existsSync(record.file)).toBe(false);
});

test("a cancel fails if it can write neither the session file nor the record", async () => {
	const dir = createTempDirectory();
	// Writing to a directory fails even for root.
	const { record } = writeRecord(dir, { file: dir });
	mkdirSync(`${getRecordPath(dir, record)}.${process.pid}.tmp`);
	expect(await cancelFirstSession(dir)).toMatchObject({ ok: false, text: expect.stringContaining("Could not cancel") });
	expect(await listSessions(dir)).toHaveLength(1);
});

test("a cancel that can write only the session file removes the outdated record", async () => {
	const dir = createTempDirectory();
	const { record } = writeRecord(dir, { file: writeSessionFile(join(dir, "session.jsonl"), 2) });
	mkdirSync(`${getRecordPath(dir, record)}.${process.pid}.tmp`);
	expect(await cancelFirstSession(dir)).toMatchObject({ ok: true });
	expect(await listSessions(dir)).toEqual([]);
});

test("a record in the handshake replaces the outdated files of its process, or stands in for a missing one", async () => {
	const dir = createTempDirectory();
	const { record } = writeRecord(dir, { ...createActivity("idle"), pid: process.pid });
	// The long name makes the handshake arrive in several chunks.
	const spans = [{ from: record.updatedAt, activity: "working" }];
	const unsavedRecord = { ...record, id: "after-switch", name: "é".repeat(500_000), spans };
	const server = startControlServer(getSocketPath(dir, record.key), undefined, console.error, () => unsavedRecord);
	onTestFinished(() => void server.close());
	const expected = [{ id: "after-switch", name: unsavedRecord.name, state: "working", process: "running" }];
	expect(await listSessions(dir)).toMatchObject(expected);
	rmSync(getRecordPath(dir, record));
	expect(await listSessions(dir)).toMatchObject(expected);
});
