// Opens tasks.db for its prompt marks, and migrates those that releases 0.1 and 0.2 kept as files in prompted-v1/.

import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { TaskDatabase } from "./task-database";

const HASH = /^[0-9a-f]{64}$/;

/** Each file is named by its `hash`, and holds its `owner` or nothing. */
function migrateMarkFiles(database: TaskDatabase, marksDirectory: string): void {
	const listHashes = () =>
		(existsSync(marksDirectory) ? readdirSync(marksDirectory) : []).filter(name => HASH.test(name));
	database.runTransaction(() => {
		for (const hash of listHashes()) {
			database.savePromptMark({ hash, owner: readFileSync(join(marksDirectory, hash), "utf8"), requestId: null });
		}
	});
	// After the commit, so that a crash loses no mark. Under the lock, so that no other command is reading the files.
	database.runTransaction(() => rmSync(marksDirectory, { recursive: true, force: true }));
}

/** Runs `callback` in a transaction. */
export function usePromptMarks<T>(directory: string, callback: (database: TaskDatabase) => T): T {
	using database = new TaskDatabase(directory);
	const marksDirectory = join(directory, "prompted-v1");
	if (existsSync(marksDirectory)) migrateMarkFiles(database, marksDirectory);
	return database.runTransaction(() => callback(database));
}
