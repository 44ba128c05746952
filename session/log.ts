// Appends to the session's log, and updates the outcome and the notifications that follow from an entry.

import { getEventTraits } from "../episode/event-traits";
import type { LogEntry, LogEvent } from "../episode/log-event";
import type { Block } from "../predicate";
import { MINUTE } from "../time";
import type { Draft } from "./draft";
import { notifyIfImmediate } from "./notifications";
import type { AgentId } from "./state";

const MAX_ENTRY_COUNT = 200;
/** A dropped prompt is already stored whole, so the log holds only its start. */
const MAX_DROPPED_TEXT_LENGTH = 2000;

/** Events that any run can log. They are persisted in the session's record, and not in omp's session file. */
const ROUTINE_CODES: LogEvent["code"][] = [
	"started",
	"finished",
	"asking",
	"answered",
	"interrupted",
	"stalled",
	"progressed",
	"stoppedShort",
	"cutOff",
	"crashed",
	"reopenedUnfinished",
	"carriedOn",
	"problem",
];

/** For each code, the code of a directly preceding entry that it replaces. */
const REPLACED_CODES: Partial<Record<LogEvent["code"], LogEvent["code"]>> = {
	// One entry counts all failed attempts, so that hours of them do not fill the log.
	tryFailed: "tryFailed",
	carriedOn: "reopenedUnfinished",
};

export const isRoutineEntry = ({ decision }: LogEntry): boolean => ROUTINE_CODES.includes(decision.code);

export function appendEntry(log: readonly LogEntry[], entry: LogEntry): LogEntry[] {
	const last = log.at(-1);
	const replacesLast = last !== undefined && last.decision.code === REPLACED_CODES[entry.decision.code];
	return [...log.slice(1 - MAX_ENTRY_COUNT, replacesLast ? -1 : undefined), entry];
}

const getDeduplicationKey = ({ decision }: LogEntry): string =>
	`${decision.code} ${"stop" in decision ? decision.stop.label : ""}`;

/** Whether another subagent logged the same event within a minute, as all those behind one limit do. */
function isDuplicate(log: readonly LogEntry[], entry: LogEntry): boolean {
	if (!entry.subagent || ["asking", "answered"].includes(entry.decision.code)) return false;
	const isSame = (other: LogEntry) =>
		other.subagent && other.subagent !== entry.subagent && getDeduplicationKey(other) === getDeduplicationKey(entry);
	return log.some(other => other.at > entry.at - MINUTE && isSame(other));
}

export function truncateTexts(event: LogEvent): LogEvent {
	if (event.code !== "queueDropped") return event;
	const truncate = (text: string) =>
		text.length > MAX_DROPPED_TEXT_LENGTH ? `${text.slice(0, MAX_DROPPED_TEXT_LENGTH).toWellFormed()}…` : text;
	return { ...event, texts: event.texts.map(truncate) };
}

export function addLogEntry(draft: Draft, event: LogEvent, agent?: AgentId, block?: Block): LogEntry {
	const { state, context } = draft;
	const entry: LogEntry = { at: context.now, subagent: agent, decision: truncateTexts(event) };
	if (isDuplicate(state.log, entry)) return entry;
	draft.update({ log: appendEntry(state.log, entry) });
	const { outcome } = getEventTraits(event);
	// A subagent's failure goes to its parent, whose own run decides the outcome.
	if (outcome && outcome !== "asking" && agent === undefined) draft.update({ lastOutcome: entry });
	draft.emit({ type: "log", entry, event });
	notifyIfImmediate(draft, entry, block);
	return entry;
}
