// tasks.db: a SQLite database, so that concurrent commands serialize and a crash leaves no partial write or stale lock.

import { Database } from "bun:sqlite";
import { closeSync, existsSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import type { GenericSchema } from "valibot";
import { getErrorMessage, UserError } from "../errors";
import { SECOND } from "../time";
import { createPrivateDirectory, getFileStamp } from "./files";
import { describeParseError, type ParseError } from "./format";
import { type ActiveBacklog, activeBacklogSchema, type RepositoryRef, type Task, taskSchema } from "./task";
import { v } from "./valibot";

const VERSION = 1;
const CHANGE_COUNTER_OFFSET = 24;
const BUSY_TIMEOUT_MS = 30 * SECOND;

/** AUTOINCREMENT keeps the id of a removed task, which names its branch, from being used again. */
const TABLES = `
	CREATE TABLE tasks (id INTEGER PRIMARY KEY AUTOINCREMENT, position INTEGER NOT NULL, data TEXT NOT NULL);
	CREATE TABLE backlogs (key TEXT PRIMARY KEY, data TEXT NOT NULL);
	CREATE TABLE prompts (hash TEXT PRIMARY KEY, owner TEXT NOT NULL, requestId TEXT);
	PRAGMA user_version = ${VERSION};
`;

/** The delivery of a repository's `prompt` or `goal`. */
export interface PromptMark {
	/** Of the repository and the text. */
	hash: string;
	/** A hash of the repository, or empty in a mark from release 0.1. */
	owner: string;
	/** The idempotency id of a delivery that is not yet confirmed. Null once it is. */
	requestId: string | null;
}

export const getTaskDatabasePath = (directory: string): string => join(directory, "tasks.db");

/** Two writes can share a size and an mtime, so the stamp includes the change counter in SQLite's file header. */
export function getTaskDatabaseStamp(directory: string): string {
	const path = getTaskDatabasePath(directory);
	const fileStamp = getFileStamp(path);
	if (!fileStamp) return "";
	const counter = Buffer.alloc(4);
	const descriptor = openSync(path, "r");
	try {
		readSync(descriptor, counter, 0, counter.length, CHANGE_COUNTER_OFFSET);
	} finally {
		closeSync(descriptor);
	}
	return `${fileStamp} ${counter.readUInt32BE()}`;
}

const getBacklogKey = ({ repository, repositoryPath }: RepositoryRef): string =>
	JSON.stringify([repository, repositoryPath]);

/** Creates an empty file with mode 0600. SQLite would use the umask, and copies the file's mode to its journal. */
export function openPrivateDatabase(directory: string, path: string): Database {
	createPrivateDirectory(directory);
	// Closing a descriptor releases this process's locks on the file, so an existing file is not opened.
	if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
	return new Database(path, { strict: true });
}

export class TaskDatabase implements Disposable {
	readonly path: string;
	readonly #database: Database;

	/** Throws for a file that is damaged or from a later release, and leaves it unchanged. */
	constructor(directory: string) {
		this.path = getTaskDatabasePath(directory);
		this.#database = openPrivateDatabase(directory, this.path);
		try {
			this.#database.run(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
			if (this.#getVersion() === 0) this.runTransaction(() => this.#getVersion() === 0 && this.#database.run(TABLES));
			if (this.#getVersion() > VERSION) throw this.#createError({ kind: "later" });
		} catch (error) {
			this.#database.close();
			const isDamaged = /^SQLITE_(NOTADB|CORRUPT)/.test((error as { code?: string }).code ?? "");
			throw isDamaged ? this.#createError({ kind: "damaged", detail: getErrorMessage(error) }) : error;
		}
	}

	/** Runs `callback` under the write lock. If it throws, nothing is written. */
	runTransaction<T>(callback: () => T): T {
		return this.#database.transaction(callback).immediate();
	}

	/** Returns every task, in backlog order. */
	listTasks(): Task[] {
		return this.#selectTasks("ORDER BY position");
	}

	findTask(id: number): Task | undefined {
		return this.#selectTasks("WHERE id = ?", id)[0];
	}

	/** Appends a task to the backlog order. Its position is its id, which exceeds every position in use. */
	insertTask(data: Omit<Task, "id">): Task {
		const insert = this.#database.query("INSERT INTO tasks (position, data) VALUES (0, ?)");
		const id = Number(insert.run(JSON.stringify(data)).lastInsertRowid);
		this.#database.query("UPDATE tasks SET position = id WHERE id = ?").run(id);
		return { id, ...data };
	}

	saveTask({ id, ...data }: Task): void {
		this.#database.query("UPDATE tasks SET data = ? WHERE id = ?").run(JSON.stringify(data), id);
	}

	deleteTask(id: number): void {
		this.#database.query("DELETE FROM tasks WHERE id = ?").run(id);
	}

	/** Puts the tasks with these `ids` in that order, within the positions that they have. */
	reorderTasks(ids: number[]): void {
		const select = "SELECT position FROM tasks WHERE id IN (SELECT value FROM json_each(?)) ORDER BY position";
		const rows = this.#database.query<{ position: number }, [string]>(select).all(JSON.stringify(ids));
		const update = this.#database.query("UPDATE tasks SET position = ? WHERE id = ?");
		for (const [index, { position }] of rows.entries()) update.run(position, ids[index] ?? null);
	}

	listActiveBacklogs(): ActiveBacklog[] {
		const rows = this.#database.query<{ data: string }, []>("SELECT data FROM backlogs ORDER BY key").all();
		return rows.map(({ data }) => this.#parseRow(activeBacklogSchema, "a backlog", data));
	}

	saveActiveBacklog(backlog: ActiveBacklog): void {
		this.#database.query("REPLACE INTO backlogs VALUES (?, ?)").run(getBacklogKey(backlog), JSON.stringify(backlog));
	}

	deleteActiveBacklog(backlog: RepositoryRef): void {
		this.#database.query("DELETE FROM backlogs WHERE key = ?").run(getBacklogKey(backlog));
	}

	findPromptMark(hash: string): PromptMark | undefined {
		return this.#database.query<PromptMark, [string]>("SELECT * FROM prompts WHERE hash = ?").get(hash) ?? undefined;
	}

	savePromptMark({ hash, owner, requestId }: PromptMark): void {
		this.#database.query("REPLACE INTO prompts VALUES (?, ?, ?)").run(hash, owner, requestId);
	}

	/** Deletes the mark with this `hash`, and every mark of `owner`. */
	deletePromptMarks({ hash, owner }: Pick<PromptMark, "hash" | "owner">): void {
		this.#database.query("DELETE FROM prompts WHERE hash = ? OR owner = ?").run(hash, owner);
	}

	[Symbol.dispose](): void {
		this.#database.close();
	}

	#getVersion(): number {
		return this.#database.query<{ user_version: number }, []>("PRAGMA user_version").get()?.user_version ?? 0;
	}

	#selectTasks(clause: string, ...parameters: number[]): Task[] {
		const query = this.#database.query<{ id: number; data: string }, number[]>(`SELECT id, data FROM tasks ${clause}`);
		return query.all(...parameters).map(({ id, data }) => this.#parseRow(taskSchema, `task ${id}`, data, { id }));
	}

	#parseRow<T>(schema: GenericSchema<unknown, T>, label: string, json: string, columns = {}): T {
		try {
			return v.parse(schema, Object.assign(JSON.parse(json), columns), { abortEarly: true });
		} catch (error) {
			throw this.#createError({ kind: "damaged", detail: `${label}: ${getErrorMessage(error)}` });
		}
	}

	#createError(error: ParseError): UserError {
		const advice = error.kind === "damaged" ? " Move it aside to start an empty backlog. Worktrees are kept." : "";
		return new UserError(`Cannot use ${this.path}: ${describeParseError(error)}.${advice}`);
	}
}
