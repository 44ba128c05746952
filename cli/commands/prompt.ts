import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "shell-quote";
import { EXIT_CODES, getErrorMessage, UserError } from "../../errors";
import { Config, editConfig, type Repository } from "../../launch/config";
import { expandTilde } from "../../registry/omp-directories";
import { requireTerminal } from "../ask";
import { requireRepository } from "../find-repository";
import { printLine } from "../output";

/** Splits $EDITOR into words by shell rules, without running a shell. */
function getEditorCommand(): string[] {
	const configuredEditor = process.env.EDITOR || process.env.VISUAL;
	if (!configuredEditor) requireTerminal("Set EDITOR, or edit the config file.");
	const editor = configuredEditor || "vi";
	const words = Bun.which(editor) ? [editor] : parse(editor, process.env);
	if (!words.every(word => typeof word === "string")) {
		throw new UserError(
			`EDITOR may hold a program and its arguments, but no shell syntax: ${editor}`,
			EXIT_CODES.usage,
		);
	}
	const [program = "", ...args] = words.map(expandTilde);
	if (!Bun.which(program))
		throw new UserError(`The editor "${program}" was not found. Set EDITOR.`, EXIT_CODES.missing);
	return [program, ...args];
}

/** Throws if the repository has the other key, since it can have a prompt or a goal but not both. */
function requireNoConflictingKey(key: "prompt" | "goal", repository: Repository): Repository {
	const [other, option] = key === "goal" ? (["prompt", ""] as const) : (["goal", " --goal"] as const);
	if (!repository[other]) return repository;
	const { name } = repository;
	throw new UserError(
		`${name} has a ${other}. To give it a ${key}, empty that first: prompt ${name}${option}`,
		EXIT_CODES.usage,
	);
}

export async function runPrompt(query: string, { goal }: { goal?: boolean }): Promise<void> {
	const key = goal ? "goal" : "prompt";
	const { name, [key]: before } = requireNoConflictingKey(key, requireRepository(new Config(), query));
	const editor = getEditorCommand();
	const directory = mkdtempSync(join(tmpdir(), "omp-auto-resume-"));
	const draftPath = join(directory, "prompt.md");
	writeFileSync(draftPath, before && `${before.trimEnd()}\n`);
	try {
		const code = await Bun.spawn([...editor, draftPath], { env: process.env, stdio: ["inherit", "inherit", "inherit"] })
			.exited;
		if (code !== 0) throw new Error(`The editor exited with ${code}.`);
		const after = new TextDecoder("utf-8", { fatal: true })
			.decode(readFileSync(draftPath))
			.replaceAll("\r\n", "\n")
			.trim();
		const isChanged = after !== before.trim();
		if (isChanged)
			await editConfig(config =>
				config.setPromptOrGoal(requireNoConflictingKey(key, requireRepository(config, query)), key, after),
			);
		printLine(isChanged ? `Saved ${name}'s ${key}.` : `${name}'s ${key} is unchanged.`);
	} catch (error) {
		throw new UserError(`${getErrorMessage(error)} Nothing was saved. Your text is in ${draftPath}`);
	}
	rmSync(directory, { recursive: true });
}
