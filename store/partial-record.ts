// Reads a session record with only the part of its history, the spans and the log, that the caller needs.

import type { ParseResult } from "./format";
import { parseRecord, readRecord, type SessionRecord } from "./record";
import { getLatestLogTime, readIndexedRecordFile } from "./record-layout";

export interface RecordHeader {
	/** It has only the last span, and an empty log. */
	record: SessionRecord;
	/** The latest time in the log, or 0 if that is empty. */
	loggedAt: number;
}

/** Returns the time from which the record's log is needed. With Infinity, only the header is. */
export type HistorySelector = (header: RecordHeader) => number;

export interface PartialRecord {
	header: RecordHeader;
	/** The selector's result. */
	logSince: number;
	record: SessionRecord;
}

type History = Pick<SessionRecord, "spans" | "log">;

function selectHistory(
	header: RecordHeader,
	selector: HistorySelector,
	getHistory: (since: number) => History,
): ParseResult<PartialRecord> {
	const logSince = selector(header);
	if (logSince === Infinity) return { kind: "ok", value: { header, logSince, record: header.record } };
	const { spans, log } = getHistory(logSince);
	const record = { ...header.record, spans, log: log.filter(({ at }) => at >= logSince) };
	return { kind: "ok", value: { header, logSince, record } };
}

/** Reports a damaged file as `readRecord` does, even if the damage is in a part that is not selected. */
export function readPartialRecord(
	path: string,
	selector: HistorySelector,
): ParseResult<PartialRecord> | { kind: "missing" } {
	const file = readIndexedRecordFile(path);
	const parsed = file && parseRecord(file.header);
	if (file && parsed?.kind === "ok") {
		// The checksum shows that the history is a serialized `History`, so it is not validated again.
		const getHistory = (since: number) => file.parseHistory(since) as History;
		return selectHistory({ record: parsed.value, loggedAt: file.loggedAt }, selector, getHistory);
	}
	const whole = readRecord(path);
	if (whole.kind !== "ok") return whole;
	const record = { ...whole.value, spans: whole.value.spans.slice(-1), log: [] };
	return selectHistory({ record, loggedAt: getLatestLogTime(whole.value.log) }, selector, () => whole.value);
}
