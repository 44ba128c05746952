// Locates this extension as an omp in the current directory would.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { readLock, readOverrides, readPluginFile } from "../launch/plugin-settings";
import { getAgentDirectory, getPluginsDirectory } from "../registry/omp-directories";
import { PACKAGE } from "../settings";

/** Checks the package name without parsing, since another extension's manifest may be invalid JSON. */
function isOurPackage(directory: string): boolean {
	const file = join(directory, "package.json");
	return existsSync(file) && new RegExp(`"name":\\s*"${PACKAGE}"`).test(readFileSync(file, "utf8"));
}

function findInstallsIn(extensions: string): string[] {
	return (existsSync(extensions) ? readdirSync(extensions) : [])
		.map(name => join(extensions, name))
		.filter(isOurPackage);
}

/** Searches for the nearest `.omp` at or above `directory`, excluding the one in the home directory. */
function findProjectPluginsDirectory(directory: string): string | undefined {
	if (directory === homedir() || directory === dirname(directory)) return undefined;
	return existsSync(join(directory, ".omp"))
		? join(directory, ".omp/plugins")
		: findProjectPluginsDirectory(dirname(directory));
}

/** omp loads a plugin that the lock or the manifest lists, unless it is disabled. */
function findEnabledPlugin(root: string): string | undefined {
	const locked = readLock(root).plugins?.[PACKAGE];
	const isListed = locked ?? readPluginFile(join(root, "package.json")).dependencies?.[PACKAGE];
	const isDisabled = locked?.enabled === false || readOverrides(process.cwd()).disabled?.includes(PACKAGE);
	const directory = join(root, "node_modules", PACKAGE);
	return isListed && !isDisabled && isOurPackage(directory) ? directory : undefined;
}

/** Returns each copy that omp would load. A project's plugin overrides the user's. */
export function findInstalls(): string[] {
	const projectRoot = findProjectPluginsDirectory(process.cwd());
	const plugin = (projectRoot && findEnabledPlugin(projectRoot)) ?? findEnabledPlugin(getPluginsDirectory());
	return [...findInstallsIn(join(getAgentDirectory(), "extensions")), ...(plugin ? [plugin] : [])];
}
