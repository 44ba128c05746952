// How much of each session's history a listing reads. Logs are most of its time and memory.

import { deferralReasonSchema } from "../store/log-entry";
import type { HistorySelector, RecordHeader } from "../store/partial-record";
import { isEndTimeUnknown } from "./cut-off";
import { getSessionState } from "./outcome";

export const NO_HISTORY: HistorySelector = () => Infinity;

/** Whether omp had ended before `since`, and left no work. */
function hasEndedBefore({ record, loggedAt }: RecordHeader, since: number): boolean {
	const isUnchanged = Math.max(record.updatedAt, loggedAt) < since;
	return isUnchanged && record.endedBy !== null && getSessionState(record, "gone") === "ended";
}

/** Selects the whole history of each session that runs, has work left or belongs to a task. */
export const OPEN_WORK_HISTORY: HistorySelector = header =>
	header.record.launch?.taskId === undefined && hasEndedBefore(header, Infinity) ? Infinity : 0;

/** Selects the spans of each session that had not ended before `since`, and its log from `logSince` on. */
export function selectRecentHistory(since: number, logSince = since): HistorySelector {
	return header => (hasEndedBefore(header, since) ? Infinity : logSince);
}

/** Extends `selector` to each log that can decide a status: by a `heldUp` entry, or a `crashed` entry's time of death. */
export function includeStatusHistory(selector: HistorySelector): HistorySelector {
	return header => {
		const isDeferred = deferralReasonSchema.options.some(reason => reason === header.record.wait?.stage);
		return isDeferred || isEndTimeUnknown(header.record) ? 0 : selector(header);
	};
}
