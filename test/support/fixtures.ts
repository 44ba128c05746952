// Records and session files of any size, for the readers' tests and the benchmark.

import { closeSync, openSync, writeSync } from "node:fs";
import { startControlServer } from "../../ipc/server";
import { writePrivateFile } from "../../store/files";
import { getRecordPath, getSocketPath } from "../../store/record";
import { formatRecordFile } from "../../store/record-layout";
import { HOUR } from "../../time";

export const STOP = { cause: "limit", label: "Claude 5 Hour" };
/** Above the maximum pid of every system. */
const UNUSED_PID = 2 ** 22 + 1;

/** Returns a record like that of a real waiting session. */
export function createRecord(overrides = {}) {
	const now = Date.now();
	return {
		version: 3,
		id: crypto.randomUUID(),
		key: crypto.randomUUID().slice(-12),
		pid: UNUSED_PID,
		name: "project",
		cwd: "/project",
		file: null,
		model: "anthropic/claude-sonnet-4-5",
		mode: "tui",
		tmux: null,
		launch: null,
		commandLine: null,
		updatedAt: now,
		endedBy: null,
		wait: { stop: STOP, stage: "waiting", dueAt: now + 2 * HOUR, subagents: 0 },
		outcome: null,
		queued: [],
		meters: [],
		spans: Array.from({ length: 21 }, (_, i) => ({
			from: now - (21 - i) * HOUR,
			activity: ["idle", "working", "waiting"][i % 3],
		})),
		log: Array.from({ length: 10 }, (_, i) => ({
			at: now - (10 - i) * HOUR,
			decision:
				i % 2
					? { code: "blocked", stop: STOP, dueAt: now + (i - 7) * HOUR, basis: "report" }
					: { code: "resumed", stop: STOP },
		})),
		...overrides,
	};
}

/** Writes a record with `overrides`, which are in the stored format. With `live`, this process listens on its socket. */
export function writeRecord(dir, overrides = {}, live = false) {
	const record = createRecord({ ...(live && { pid: process.pid }), ...overrides });
	writePrivateFile(getRecordPath(dir, record), formatRecordFile(record));
	const server =
		live && startControlServer(getSocketPath(dir, record.key), () => ({ ok: true, text: "Taken." }), console.error);
	return { record, server };
}

/** Returns the record fields of a session with no wait, whose last run ended with `decision`, if given. */
export function createActivity(activity, decision, at = Date.now()) {
	const outcome = decision ? { at, decision } : null;
	return { wait: null, spans: [{ from: at, activity }], outcome, log: outcome ? [outcome] : [], updatedAt: at };
}

export function createMessageLine(index, text, parent = index - 1) {
	const message = { role: index % 2 ? "assistant" : "user", content: [{ type: "text", text }] };
	return `${JSON.stringify({ type: "message", id: `m${index}`, parentId: index === 0 ? null : `m${parent}`, message })}\n`;
}

export function writeSessionFile(path, count, getText = index => `Message ${index}`) {
	const fd = openSync(path, "w");
	for (let index = 0; index < count; index++) writeSync(fd, createMessageLine(index, getText(index)));
	closeSync(fd);
	return path;
}
