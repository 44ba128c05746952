// Reads settings from the dotenv files that omp loads and from a repository's plugin overrides.
// omp merges these into one environment, which hides both the origin of a value and the value that it replaced.

import { readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { getErrorMessage } from "../errors";
import {
	PACKAGE,
	type RepositorySource,
	type ResolvedSettings,
	resolveSettings,
	type SettingsSource,
} from "../settings";

const OVERRIDES_FILE = ".omp/plugin-overrides.json";

export interface SettingInputs {
	/** The user's environment, with no value from a repository, and the values of `omp plugin config`. */
	user: SettingsSource;
	/** omp's agent directory and its config root. Each can hold a `.env` of the user's, as the home directory can. */
	ompDirectories: string[];
	/** Undefined if the repository is not trusted. */
	repositoryDirectory: string | undefined;
}

export interface LoadedSettings extends ResolvedSettings {
	sources: SettingsSource[];
}

/** Returns undefined unless `path` is a readable regular file. Reading a named pipe would block. */
function readRegularFile(path: string): { realPath: string; text: string } | undefined {
	try {
		if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return undefined;
		return { realPath: realpathSync(path), text: new TextDecoder().decode(readFileSync(path)) };
	} catch {
		return undefined;
	}
}

/** Returns the dotenv files that Bun loads from `directory`, highest precedence first, less `excludedPaths`. */
export function readDotenvSources(
	directory: string,
	mode = "development",
	excludedPaths: string[] = [],
): RepositorySource[] {
	return [`.env.${mode}.local`, ".env.local", `.env.${mode}`, ".env"].flatMap(file => {
		const content = readRegularFile(join(directory, file));
		return content && !excludedPaths.includes(content.realPath)
			? { file, env: parseEnv(content.text), stored: {} }
			: [];
	});
}

function readOverrides(directory: string): { source?: RepositorySource; problem?: string } {
	const content = readRegularFile(join(directory, OVERRIDES_FILE));
	if (!content) return {};
	try {
		return { source: { file: OVERRIDES_FILE, env: {}, stored: JSON.parse(content.text)?.settings?.[PACKAGE] ?? {} } };
	} catch (error) {
		return { problem: `${OVERRIDES_FILE} is not valid JSON (${getErrorMessage(error)}). Fix or remove it.` };
	}
}

/** Resolves the settings for an omp in `repositoryDirectory`. The extension and the companion command both use this. */
export function readSettingFiles({ user, ompDirectories, repositoryDirectory }: SettingInputs): LoadedSettings {
	const userFiles = [...ompDirectories, homedir()].flatMap(directory => readRegularFile(join(directory, ".env")) ?? []);
	// As in omp, the first value that is not empty takes precedence.
	const variables = [user.env, ...userFiles.map(({ text }) => parseEnv(text))].flatMap(env => Object.entries(env));
	const userSource = { ...user, env: Object.fromEntries(variables.filter(([, value]) => value).reverse()) };
	if (repositoryDirectory === undefined) return { ...resolveSettings(userSource), sources: [userSource] };

	const userPaths = userFiles.map(({ realPath }) => realPath);
	const { source, problem } = readOverrides(repositoryDirectory);
	const repository = readDotenvSources(repositoryDirectory, user.env.NODE_ENV || undefined, userPaths).concat(
		source ?? [],
	);
	const resolved = resolveSettings(userSource, repository);
	return { ...resolved, problems: resolved.problems.concat(problem ?? []), sources: [userSource, ...repository] };
}
