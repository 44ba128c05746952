// Derives a session's state and the outcome of its last run from its record.

import { getEventTraits } from "../episode/event-traits";
import { formatEvent } from "../presentation/wording";
import type { SessionRecord } from "../store/record";
import { isEndTimeUnknown } from "./cut-off";
import { formatResumeCommand, isSaved } from "./resume-command";
import type { ListedState, OutcomeView, ProcessState } from "./types";

export function getSessionState(
	{ spans, wait, cancelled, endedBy }: SessionRecord,
	process: ProcessState,
): ListedState {
	const activity = spans.at(-1)?.activity;
	if (process !== "gone") return activity === "working" || activity === "waiting" ? activity : "idle";
	if (cancelled) return "ended";
	if (wait) return "stopped";
	const wasBusy = activity === "working" || activity === "waiting" || activity === "asking";
	return wasBusy && endedBy !== "user" && endedBy !== "switch" ? "stopped" : "ended";
}

export function getOutcomeView(session: SessionRecord & { state: ListedState }, now: number): OutcomeView | null {
	const { state, outcome, updatedAt } = session;
	if (state === "stopped") {
		const time = { at: updatedAt, isTimeUnknown: isEndTimeUnknown(session) };
		return { kind: "cut-off", ...time, text: formatResumeCommand(session), isSaved: isSaved(session) };
	}
	const kind = outcome && getEventTraits(outcome.decision).outcome;
	if (!outcome || !kind || kind === "cut-off") return null;
	// A dialog cannot be answered once its omp has ended.
	if (kind === "asking" && state === "ended") return null;
	return { kind, at: outcome.at, decision: outcome.decision, text: formatEvent(outcome.decision, now) };
}
