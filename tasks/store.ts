// Reads and writes the backlog. Each write is one transaction, which also updates the states of dependent tasks.

import { existsSync } from "node:fs";
import { UserError } from "../errors";
import { getDataDirectory } from "../registry/omp-directories";
import type { ActiveBacklog, Task } from "../store/task";
import { getTaskDatabasePath, getTaskDatabaseStamp, TaskDatabase } from "../store/task-database";
import { getDependencyUpdates } from "./task";

export interface BacklogSnapshot {
	/** In backlog order, finished tasks included. */
	tasks: Task[];
	activeBacklogs: ActiveBacklog[];
}

/** Returns a value that changes with every write. Not for use inside `editBacklog`. */
export const getBacklogStamp = (): string => getTaskDatabaseStamp(getDataDirectory());

/** Creates no file if no task was ever added. */
export function readBacklog(): BacklogSnapshot {
	if (!existsSync(getTaskDatabasePath(getDataDirectory()))) return { tasks: [], activeBacklogs: [] };
	using database = new TaskDatabase(getDataDirectory());
	return { tasks: database.listTasks(), activeBacklogs: database.listActiveBacklogs() };
}

/** Runs `edit` in a transaction. If it throws, nothing is written. */
export function editBacklog<T>(edit: (database: TaskDatabase) => T): T {
	using database = new TaskDatabase(getDataDirectory());
	return database.runTransaction(() => {
		const result = edit(database);
		for (const task of getDependencyUpdates(database.listTasks(), Date.now())) database.saveTask(task);
		return result;
	});
}

export function requireTask(database: TaskDatabase, id: number): Task {
	const task = database.findTask(id);
	if (!task) throw new UserError(`No task has the id ${id}. "omp-auto-resume task list" lists them.`);
	return task;
}

/** Throws if no task has that `id`. */
export function getTask(id: number): Task {
	using database = new TaskDatabase(getDataDirectory());
	return requireTask(database, id);
}
