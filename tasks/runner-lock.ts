// The lock that admits one runner. It is a SQLite file lock, which the kernel releases when the runner dies.

import type { Database } from "bun:sqlite";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { getDataDirectory } from "../registry/omp-directories";
import { openPrivateDatabase } from "../store/task-database";

const getLockPath = (): string => join(getDataDirectory(), "runner.lock");

/** Returns the connection if `statement` got its lock within `timeoutMs`. */
function tryLock(statement: string, timeoutMs: number): Database | undefined {
	const database = openPrivateDatabase(getDataDirectory(), getLockPath());
	try {
		database.run(`PRAGMA busy_timeout = ${timeoutMs}`);
		database.run(statement);
		return database;
	} catch (error) {
		database.close();
		if ((error as { code?: string }).code === "SQLITE_BUSY") return undefined;
		throw error;
	}
}

/** Returns undefined if another runner still holds the lock after `timeoutMs`. */
export const acquireRunnerLock = (timeoutMs: number): Disposable | undefined => tryLock("BEGIN EXCLUSIVE", timeoutMs);

export function isRunnerAlive(): boolean {
	if (!existsSync(getLockPath())) return false;
	using reader = tryLock("SELECT count(*) FROM sqlite_schema", 0);
	return reader === undefined;
}
