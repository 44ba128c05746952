import { existsSync } from "node:fs";
import { intro, multiselect, outro, text } from "@clack/prompts";
import { UserError } from "../../errors";
import { Config, editConfig, getConfigPath, resolveRealPath } from "../../launch/config";
import { findRepositories } from "../../launch/find-repositories";
import { requireDirectory } from "../../launch/start";
import { expandTilde, formatPath } from "../../registry/omp-directories";
import { awaitUserInput, requireTerminal } from "../ask";
import { escapeControls, printLine } from "../output";

const COMMON_DIRECTORIES = ["code", "src", "dev", "projects", "Projects", "repos", "work", "Developer"];

const toPath = (input: string): string => resolveRealPath(expandTilde(input.trim()));

function getDefaultDirectories(config: Config): string[] {
	const candidates = config.folders.length > 0 ? config.folders : COMMON_DIRECTORIES.map(name => toPath(`~/${name}`));
	const present = [...new Set(candidates)].filter(existsSync);
	return findRepositories(present).length > 0 ? present : [process.cwd()];
}

async function promptForDirectories(suggested: string[]): Promise<string[]> {
	const parsePaths = (input = "") =>
		(existsSync(toPath(input)) ? [input] : input.split(",")).filter(part => part.trim()).map(toPath);
	const question = text({
		message: "Which directories hold your repositories? Separate them with commas.",
		initialValue: suggested.map(formatPath).join(", "),
		validate(input) {
			const missing = parsePaths(input).find(path => !existsSync(path));
			return missing
				? `${escapeControls(formatPath(missing))} does not exist.`
				: input?.trim()
					? undefined
					: "Name a directory.";
		},
	});
	return parsePaths(await awaitUserInput(question));
}

function promptForRepositories(found: string[]): Promise<string[]> {
	const options = found.map(path => ({ value: path, label: escapeControls(formatPath(path)) }));
	return awaitUserInput(
		multiselect({
			message: 'Which should "up" launch? Space unticks one, "a" all, and Enter confirms.',
			options,
			initialValues: found,
			required: false,
		}),
	);
}

export async function runInit(directoryArguments: string[], { defaults }: { defaults?: boolean }): Promise<void> {
	const before = new Config();
	if (!defaults) {
		requireTerminal("Use --defaults.");
		intro("omp-auto-resume");
	}
	const directories =
		directoryArguments.length > 0
			? directoryArguments.map(toPath)
			: defaults
				? getDefaultDirectories(before)
				: await promptForDirectories(getDefaultDirectories(before));
	directories.forEach(requireDirectory);
	const found = findRepositories(directories);
	if (found.length === 0) {
		throw new UserError(
			`No git repository under ${directories.map(formatPath).join(", ")}. Name a directory: init <directory>`,
		);
	}
	const unconfigured = found.filter(path => !before.repositories.some(repository => repository.path === path));
	const selected = defaults || unconfigured.length === 0 ? unconfigured : await promptForRepositories(unconfigured);

	const names = await editConfig(config => {
		for (const directory of directories) config.addDirectory(directory);
		return selected.map(path => config.add(path).name);
	});
	const next =
		before.repositories.length + names.length > 0 ? '"prompt <repo>", then "up"' : '"init" again, or "add <path>"';
	const summary = `Added ${names.join(", ") || "no repository"} to ${formatPath(getConfigPath())}. Next: ${next}.`;
	if (defaults) printLine(summary);
	else outro(escapeControls(summary));
}
