// Combines a session's journal and its last record into the `StoredSession` that the reducer opens.

import type { LogEntry } from "../episode/log-event";
import type { StoredSession } from "../session/events";
import { isRoutineEntry } from "../session/log";
import { EMPTY_SESSION_SNAPSHOT } from "../session/persistence";
import type { SessionRecord } from "../store/record";
import { truncateLine } from "../text";
import type { Journal } from "./journal";
import { type Host, isSingleRun } from "./omp/host";
import { isLastRunComplete } from "./transcript";

function wasCutOff({ spans, endedBy }: SessionRecord): boolean {
	return spans.at(-1)?.activity !== "idle" && (endedBy === null || endedBy === "exit" || endedBy === "down");
}

/** Returns the record's outcome, unless it is a dialog, which closed with its process. */
function getLastOutcome({ outcome }: SessionRecord): LogEntry | undefined {
	return outcome && outcome.decision.code !== "asking" ? outcome : undefined;
}

/** omp keeps its own queue in memory, so whatever the record lists and the journal does not have is lost. */
function findLostTexts({ queued }: SessionRecord, { acceptedPrompts }: Journal): string[] {
	const storedTexts = new Set(queued.length > 0 ? acceptedPrompts.map(({ text }) => truncateLine(text)) : []);
	return queued.filter(text => !storedTexts.has(text));
}

export function createStoredSession(host: Host, journal: Journal, record: SessionRecord | undefined): StoredSession {
	// These modes bring their own prompt, or cannot start a run without one.
	const restoresWork = !isSingleRun(host);
	const { snapshot } = journal;
	const isCancelled = journal.isCancelled || record?.cancelled === true;
	return {
		snapshot: restoresWork ? snapshot : { ...EMPTY_SESSION_SNAPSHOT, enabledOverride: snapshot.enabledOverride },
		// A cancel has to drop the prompts in any mode, because the next saved snapshot supersedes it.
		prompts: restoresWork || isCancelled ? [...journal.prompts, ...journal.otherBranchPrompts] : [],
		otherBranchPromptIds: journal.otherBranchPrompts.map(({ id }) => id),
		acceptedPromptIds: journal.acceptedPrompts.map(({ id }) => id),
		lostTexts: record ? findLostTexts(record, journal) : [],
		log: [...journal.log, ...(record?.log.filter(isRoutineEntry) ?? [])],
		lastOutcome: record && !isCancelled && !snapshot.wait ? getLastOutcome(record) : undefined,
		isCancelled,
		wasCutOff: record !== undefined && wasCutOff(record),
		isLastRunComplete: isLastRunComplete(host.ctx.sessionManager),
	};
}
