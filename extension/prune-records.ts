// Deletes expired session records and their sockets.

import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { isListening } from "../ipc/client";
import { getRecordsDirectory, getSocketPath } from "../store/record";
import { DAY } from "../time";

/** Longer than the default `maxWaitHours`, so that a stopped session's record outlives its wait. */
const RECORD_TTL_MS = 14 * DAY;

/** Deletes each file that is older than `RECORD_TTL_MS`, unless its process still listens. */
export async function pruneRecords(storeDirectory: string): Promise<void> {
	for (const name of await readdir(getRecordsDirectory(storeDirectory)).catch(() => [])) {
		const path = join(getRecordsDirectory(storeDirectory), name);
		const isExpired = await stat(path).then(
			({ mtimeMs }) => mtimeMs < Date.now() - RECORD_TTL_MS,
			() => false,
		);
		const processKey = name.split(".").at(-2) ?? "";
		if (isExpired && !(await isListening(getSocketPath(storeDirectory, processKey)))) await rm(path, { force: true });
	}
}
