// Edits the record of an omp that has exited.

import { getDataDirectory } from "../registry/omp-directories";
import { getRecordPath, readRecord, type SessionRecord, writeRecordFile } from "../store/record";

/** Does nothing if the record is missing or unreadable. */
export function updateRecord(session: SessionRecord, update: (record: SessionRecord) => SessionRecord): void {
	const path = getRecordPath(getDataDirectory(), session);
	const result = readRecord(path);
	if (result.kind === "ok") writeRecordFile(path, update(result.value));
}
