// Reads this extension's settings from omp's plugin files, in a process outside omp.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { getErrorMessage } from "../errors";
import { formatPath, getAgentDirectory, getConfigRoot, getPluginsDirectory } from "../registry/omp-directories";
import { PACKAGE, resolveSettings, type Settings, type SettingsSource } from "../settings";
import { type LoadedSettings, readDotenvSources, readSettingFiles } from "../store/setting-files";

/** The fields used from omp's plugin lock, a project's overrides and a package.json. */
interface PluginFile {
	dependencies?: Record<string, string>;
	plugins?: Record<string, { enabled?: boolean }>;
	settings?: Record<string, Record<string, unknown>>;
	disabled?: string[];
}

export function readPluginFile(path: string): PluginFile {
	try {
		return (existsSync(path) && JSON.parse(readFileSync(path, "utf8"))) || {};
	} catch (error) {
		throw new Error(`${formatPath(path)} is not valid JSON (${getErrorMessage(error)}). Fix or remove it.`);
	}
}

export const readLock = (root: string): PluginFile => readPluginFile(join(root, "omp-plugins.lock.json"));
export const readOverrides = (cwd: string): PluginFile => readPluginFile(join(cwd, ".omp/plugin-overrides.json"));

/** Returns `process.env` less the dotenv values that Bun loads if it is run directly, as in `bun cli/main.ts`. */
export function getShellEnv(): SettingsSource["env"] {
	if (process.execArgv.includes("--no-env-file")) return process.env;
	const sources = readDotenvSources(process.cwd(), process.env.NODE_ENV);
	const isFromDotenv = ([name, value]: [string, unknown]) =>
		sources.find(({ env }) => name in env)?.env[name] === value;
	return Object.fromEntries(Object.entries(process.env).filter(variable => !isFromDotenv(variable)));
}

/** Resolves the settings as an omp in `cwd` would, or without `cwd` the user's alone. Throws on an invalid plugin lock. */
export function readSettings(cwd?: string): LoadedSettings {
	return readSettingFiles({
		user: { env: getShellEnv(), stored: readLock(getPluginsDirectory()).settings?.[PACKAGE] ?? {} },
		ompDirectories: [getAgentDirectory(), getConfigRoot()],
		repositoryDirectory: cwd,
	});
}

/** If a plugin file is invalid, uses only the environment and the defaults, as the extension does. */
export function readSettingsOrDefaults(cwd?: string): Settings {
	try {
		return readSettings(cwd).settings;
	} catch {
		return resolveSettings({ env: getShellEnv(), stored: {} }).settings;
	}
}
