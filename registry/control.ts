// Executes a command on a listed session: over its control socket, or on its record if the socket is unavailable.

import { rmSync } from "node:fs";
import { pollUntil } from "../async";
import type { LogEntry, LogEvent } from "../episode/log-event";
import { getErrorMessage } from "../errors";
import { sendCommand } from "../ipc/client";
import { type CommandAction, MAX_TEXT_BYTES } from "../ipc/protocol";
import { formatEvent } from "../presentation/wording";
import type { CommandResult } from "../session/command";
import { appendCustomEntry } from "../store/omp-session-file";
import { getRecordPath, getSocketPath, readRecord, type SessionRecord, writeRecordFile } from "../store/record";
import { ENTRY_TYPE, type SessionEntry } from "../store/session-entry";
import { SECOND } from "../time";
import { getLogWithCutOff } from "./cut-off";
import { isLive, type ListedSession } from "./list";
import { getDataDirectory } from "./omp-directories";
import { findProcess, readProcessTable } from "./process-table";
import { formatResumeCommand } from "./resume-command";

/** A waiting omp reads the `cancelled` flag of its record once a second. */
const CANCEL_TIMEOUT_MS = 5 * SECOND;
const POLL_INTERVAL_MS = 100;

const NOTHING_WAITING: CommandResult = { ok: false, text: "Nothing is waiting." };
const PROCESS_SUSPENDED: CommandResult = {
	ok: false,
	text: "Its omp is suspended, so nothing was done. Bring it back first, as with fg.",
};
const RECORD_UNREADABLE: CommandResult = { ok: false, text: "Could not cancel: its record can no longer be read." };

function createQueueDroppedEvents(texts: string[]): LogEvent[] {
	return texts.length > 0 ? [{ code: "queueDropped", texts }] : [];
}

/** Formats the result of a cancel, with the start of each dropped message, which is all that a record stores. */
function createCancelResult({ queued }: SessionRecord): CommandResult {
	const dropped = createQueueDroppedEvents(queued).map(decision => formatEvent(decision, Date.now()));
	return { ok: true, text: ["Cancelled.", ...dropped].join(" ") };
}

/** Stores the cancel in omp's session file, which outlives the record. Returns false if that cannot be written. */
function appendCancellation({ id, file }: SessionRecord): boolean {
	const entry: SessionEntry = { version: 3, session: id, cancelled: true };
	try {
		if (file) appendCustomEntry(file, ENTRY_TYPE, entry);
		return true;
	} catch (error) {
		// Without the file there is nothing to reopen.
		return (error as NodeJS.ErrnoException).code === "ENOENT";
	}
}

function cancelStopped(session: ListedSession, path: string): CommandResult {
	const read = readRecord(path);
	if (read.kind !== "ok") return RECORD_UNREADABLE;
	const record = read.value;
	const at = Date.now();
	const outcome: LogEntry = {
		at,
		decision: record.wait ? { code: "cancelled", by: "whileClosed" } : { code: "leftStopped" },
	};
	const droppedEntries = createQueueDroppedEvents(record.queued).map(decision => ({ at, decision }));
	// The `cutOff` entry is stored now, since a cancelled record no longer implies it.
	const log = [...getLogWithCutOff({ log: record.log, result: session.result }), outcome, ...droppedEntries];
	const isInSessionFile = appendCancellation(record);
	try {
		writeRecordFile(path, { ...record, cancelled: true, outcome, log });
	} catch (error) {
		if (!isInSessionFile) return { ok: false, text: `Could not cancel: ${getErrorMessage(error)}` };
		// A full disk still allows a deletion. The outdated record would make `up` continue the session.
		rmSync(path);
	}
	return createCancelResult(record);
}

/** Sets `cancelled` in the record, again if omp overwrites it, until omp publishes a record with no wait. */
async function cancelUnreachable(session: ListedSession, path: string): Promise<CommandResult> {
	const checkRecord = (): CommandResult | undefined => {
		const read = readRecord(path);
		if (read.kind !== "ok") return RECORD_UNREADABLE;
		const { wait, outcome } = read.value;
		if (!wait && outcome?.decision.code === "cancelled") return createCancelResult(session);
		if (!wait) return { ok: false, text: "Could not cancel: the wait had just ended." };
		if (!read.value.cancelled) writeRecordFile(path, { ...read.value, cancelled: true });
		return undefined;
	};
	const result = await pollUntil(checkRecord, { timeoutMs: CANCEL_TIMEOUT_MS, intervalMs: POLL_INTERVAL_MS });
	const timeoutText = "Could not cancel: its omp runs, but does not respond. Use /auto-resume cancel in it.";
	return result ?? { ok: false, text: timeoutText };
}

export async function controlSession(
	session: ListedSession,
	action: CommandAction,
	dir = getDataDirectory(),
): Promise<CommandResult> {
	if ("text" in action && Buffer.byteLength(action.text) > MAX_TEXT_BYTES) {
		return { ok: false, text: "The message is over the limit of 1 MB." };
	}
	const isCancel = action.type === "cancel";
	switch (session.process) {
		// The listing also calls a busy omp suspended, so only the process table can rule out a response.
		case "suspended":
		case "running":
			if (findProcess(readProcessTable(), session.pid, session.updatedAt)?.isSuspended) return PROCESS_SUSPENDED;
			return sendCommand(getSocketPath(dir, session.key), session.id, action);
		case "unreachable":
			if (isCancel) return session.wait ? cancelUnreachable(session, getRecordPath(dir, session)) : NOTHING_WAITING;
			return { ok: false, text: "Its omp runs, but its socket is missing, so nothing was done. Use its own window." };
		case "gone":
			if (isCancel)
				return session.state === "stopped" ? cancelStopped(session, getRecordPath(dir, session)) : NOTHING_WAITING;
			return { ok: false, text: `Its omp is not running. Reopen it with: ${formatResumeCommand(session)}` };
	}
}

/** Returns the sessions that `--all` and "Resume all" apply to. */
export function filterWaitingSessions(sessions: ListedSession[], type: "resume" | "cancel"): ListedSession[] {
	return sessions.filter(session => session.wait && (type === "cancel" || isLive(session)));
}
