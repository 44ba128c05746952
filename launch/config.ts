// auto-resume.yml in omp's agent directory: the repositories to launch. Edits keep the user's comments.

import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { lock } from "proper-lockfile";
import * as v from "valibot";
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, type Node, parseDocument, visit } from "yaml";
import { EXIT_CODES, getErrorMessage, UserError } from "../errors";
import { expandTilde, formatPath, getAgentDirectory } from "../registry/omp-directories";
import { createPrivateDirectory, writePrivateFile } from "../store/files";

export interface Repository {
	name: string;
	path: string;
	prompt: string;
	/** The objective for omp's goal mode. A repository has this or a prompt, never both. */
	goal: string;
	args: string[];
	/** A shell command that decides whether a task is done. */
	check?: string;
	/** The timeout of `check`. */
	"check-minutes"?: number;
}

/** Version 2 adds `goal`. An edit raises a file's version only when it needs to. */
const VERSION = "2";
const LOCK_RETRIES = { retries: 300, minTimeout: 20, maxTimeout: 100, randomize: true };
const MAX_BYTES = 1_000_000;
const TEMPLATE = `# omp-auto-resume: what "up" launches, and where "init" and the dashboard look for repositories.
# A repository takes: path, name, args (a list of omp arguments), a prompt or a goal, and a check for its tasks.
version: ${VERSION}
`;

export const getConfigPath = (): string => join(getAgentDirectory(), "auto-resume.yml");

/** Resolves symlinks in `path`, since omp reports real paths. */
export const resolveRealPath = (path: string): string => (existsSync(path) ? realpathSync(path) : resolve(path));

const text = v.string("must be text");
const directorySchema = v.pipe(
	text,
	v.transform(expandTilde),
	v.check(isAbsolute, "must be an absolute path, or start with ~/"),
	v.transform(resolveRealPath),
);
const argumentSchema = v.pipe(
	text,
	v.check(arg => !/^--(profile|cwd)(=|$)/.test(arg), 'is set by "omp-auto-resume --profile" and by path, not here'),
);
const minutesSchema = v.pipe(
	text,
	v.transform(Number),
	v.check(minutes => minutes > 0 && minutes <= 1440, "must be a number above 0, and 1440 at most"),
);
const createListSchema = <T extends v.GenericSchema>(item: T) => v.optional(v.array(item, "must be a list"), []);
const createMappingSchema = <T extends v.ObjectEntries>(entries: T) =>
	v.strictObject(entries, ({ expected }) => {
		const keys = Object.keys(entries).join(", ");
		return expected === "never"
			? `is not a known key (use ${keys})`
			: expected === "Object"
				? `must have the keys ${keys}`
				: "is missing";
	});

const configSchema = createMappingSchema({
	version: v.optional(
		v.picklist(["1", VERSION], ({ input }) =>
			Number(input) > Number(VERSION)
				? `is ${input}, from a later omp-auto-resume. Upgrade this one`
				: `must be 1 or ${VERSION}`,
		),
	),
	folders: createListSchema(directorySchema),
	repositories: createListSchema(
		createMappingSchema({
			path: directorySchema,
			name: v.optional(text),
			prompt: v.optional(text, ""),
			goal: v.optional(text, ""),
			args: createListSchema(argumentSchema),
			check: v.optional(text),
			"check-minutes": v.optional(minutesSchema),
		}),
	),
});

function findRepositoryProblem(
	{ name, path, prompt, goal }: Repository,
	earlier: Repository[],
	version?: string,
): string | undefined {
	if (earlier.some(other => other.name === name && other.path === path)) {
		return "is listed twice. Remove one, or give it another name.";
	}
	if (goal && prompt) return "has both a prompt and a goal. Keep one.";
	return goal && version === "1" ? `has a goal, which needs "version: ${VERSION}" at the top.` : undefined;
}

/** Copies the comments of `oldNode` to `node`. yaml attaches comments to values, so replacing a value would drop them. */
function copyComments(oldNode: unknown, node: Node): Node {
	if (!isNode(oldNode)) return node;
	const isSingleLine = isScalar(node) && !oldNode.comment?.includes("\n");
	if (isSingleLine) return Object.assign(node, { commentBefore: oldNode.commentBefore, comment: oldNode.comment });
	const comments = [oldNode.commentBefore, oldNode.comment].filter(Boolean).join("\n");
	return Object.assign(node, { commentBefore: comments || undefined });
}

/** Reads, edits and saves the config under a lock, so that no concurrent edit is lost. */
export async function editConfig<T>(edit: (config: Config) => T, path = getConfigPath()): Promise<T> {
	createPrivateDirectory(dirname(path));
	const release = await lock(path, { realpath: false, retries: LOCK_RETRIES }).catch(error => {
		throw new UserError(`${formatPath(path)} could not be locked, so it was not changed: ${getErrorMessage(error)}`);
	});
	try {
		const config = new Config(path);
		const before = config.toString();
		const result = edit(config);
		const after = config.toString();
		if (Buffer.byteLength(after) > MAX_BYTES) throw new UserError("That would take the config over its limit of 1 MB.");
		// Follows a symlink, since dotfiles are often kept elsewhere.
		if (after !== before) writePrivateFile(resolveRealPath(path), after);
		return result;
	} finally {
		await release();
	}
}

export class Config {
	readonly folders: string[];
	readonly repositories: Repository[];
	readonly #document: Document;

	/** Throws on an invalid file, so that an invalid file is never overwritten. */
	constructor(path = getConfigPath()) {
		const lineCounter = new LineCounter();
		const fail = (problem: string, offset?: number): never => {
			if (offset === undefined) throw new UserError(`${formatPath(path)}: ${problem}`, EXIT_CODES.usage);
			const { line } = lineCounter.linePos(offset);
			const hasNbsp = source.split("\n")[line - 1]?.includes("\u00a0");
			const hint = hasNbsp ? " That line has a non-breaking space, which YAML does not treat as a space." : "";
			throw new UserError(`${formatPath(path)}, line ${line}: ${problem}${hint}`, EXIT_CODES.usage);
		};
		const exists = existsSync(path);
		if (exists && statSync(path).size > MAX_BYTES) fail("the file is over the limit of 1 MB.");
		const source = exists ? new TextDecoder().decode(readFileSync(path)).replace(/\r\n?/g, "\n") : TEMPLATE;
		if (/[\0\ufffd]/.test(source)) fail("the file is not UTF-8 text. Save it as UTF-8.");

		// The failsafe schema reads every value as text, so that `600` and `no` stay what was typed.
		const document: Document = parseDocument(source, {
			schema: "failsafe",
			lineCounter: lineCounter,
			prettyErrors: false,
		});
		const [error] = document.errors;
		if (error) fail(`${error.message}.`, error.pos[0]);
		// Unquoted, `*.ts` is an alias and `!important` is a tag, which yaml would drop with only a warning.
		const failOnIndicator = (indicator: string, offset?: number) =>
			fail(`a value that starts with ${indicator} needs quotes around it.`, offset);
		const unknownTag = document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
		if (unknownTag) failOnIndicator("!", unknownTag.pos[0]);
		visit(document, {
			Alias(_, alias) {
				if (!alias.resolve(document)) failOnIndicator("*", alias.range?.[0]);
			},
			Map(_, map) {
				for (const { key } of map.items) {
					if (!isScalar(key)) continue;
					const lowerCaseKey = String(key.value).toLowerCase();
					if (lowerCaseKey !== key.value && map.has(lowerCaseKey))
						fail(`${lowerCaseKey} is given twice.`, key.range?.[0]);
					key.value = lowerCaseKey;
				}
			},
		});

		const omitBlankValues = (key: unknown, value: unknown) =>
			value === null || (value === "" && !/^\d+$/.test(String(key))) ? undefined : value;
		const result = v.safeParse(configSchema, document.toJS({ reviver: omitBlankValues }) ?? {}, { abortEarly: true });
		if (!result.success) {
			const keys = result.issues[0].path?.map(item => item.key) ?? [];
			const node = [keys, keys.slice(0, -1)].map(path => document.getIn(path, true)).find(isNode);
			throw fail(`${v.getDotPath(result.issues[0]) ?? "the file"} ${result.issues[0].message}.`, node?.range?.[0]);
		}
		// The file may be empty, or hold only comments.
		if (!isMap(document.contents)) document.contents = copyComments(document.contents, document.createNode({}));
		this.#document = document;
		this.folders = result.output.folders;
		this.repositories = result.output.repositories.map(repo => ({ ...repo, name: repo.name ?? basename(repo.path) }));
		for (const [index, repository] of this.repositories.entries()) {
			const problem = findRepositoryProblem(repository, this.repositories.slice(0, index), result.output.version);
			const node = document.getIn(["repositories", index], true);
			if (problem) fail(`${repository.name} ${problem}`, isNode(node) ? node.range?.[0] : undefined);
		}
	}

	addDirectory(path: string): void {
		if (this.folders.includes(path)) return;
		this.folders.push(path);
		this.#append("folders", formatPath(path));
	}

	/** Returns the repository at `path`, and adds it if it is not listed. */
	add(path: string, name?: string): Repository {
		const existing = this.repositories.find(repo => repo.path === path && (!name || repo.name === name));
		if (existing) return existing;
		const isTaken = (candidate: string) => this.repositories.some(repo => repo.name === candidate);
		if (name && isTaken(name)) throw new UserError(`Another repository is already named ${name}.`, EXIT_CODES.usage);
		let uniqueName = name || basename(path);
		for (let n = 2; isTaken(uniqueName); n++) uniqueName = `${basename(path)}-${n}`;
		const repository = { name: uniqueName, path, prompt: "", goal: "", args: [] };
		this.repositories.push(repository);
		this.#append("repositories", { path: formatPath(path), name: uniqueName });
		return repository;
	}

	setPromptOrGoal(repository: Repository, key: "prompt" | "goal", text: string): void {
		repository[key] = text;
		this.#replace(["repositories", this.repositories.indexOf(repository), key], text);
		if (key === "goal") this.#replace(["version"], VERSION);
	}

	toString(): string {
		return this.#document.toString({ lineWidth: 0 });
	}

	#replace(keys: (string | number)[], value: unknown): void {
		const document = this.#document;
		document.setIn(keys, copyComments(document.getIn(keys, true), document.createNode(value)));
	}

	#append(key: string, item: unknown): void {
		const document = this.#document;
		if (!document.has("version")) document.set("version", VERSION);
		if (!isSeq(document.get(key))) this.#replace([key], []);
		document.addIn([key], document.createNode(item));
	}
}
