// Locates this package and its dependencies, and checks omp's version.

import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import manifest from "./package.json" with { type: "json" };

export const ROOT = realpathSync(import.meta.dirname);

/** Searches `node_modules` directories upwards, since a compiled omp cannot resolve a package by name. */
export function findPackage(name: string, directory = ROOT): string | undefined {
	const packageDirectory = join(directory, "node_modules", name);
	if (existsSync(packageDirectory)) return packageDirectory;
	return dirname(directory) === directory ? undefined : findPackage(name, dirname(directory));
}

/** Returns an error message if a dependency is missing. */
export function checkDependencies(root = ROOT): string | undefined {
	if (Object.keys(manifest.dependencies).every(name => findPackage(name, root))) return undefined;
	return `Dependencies are missing: run "npm install --omit=dev" in ${root}`;
}

/** Returns an error message if `version` is below the minimum supported omp version. */
export function checkOmpVersion(version: string): string | undefined {
	const minimumVersion = manifest.peerDependencies["@oh-my-pi/pi-coding-agent"].replace(">=", "");
	if (Bun.semver.order(version, minimumVersion) >= 0) return undefined;
	return `omp ${version} is too old: ${manifest.name} needs ${minimumVersion} or later. Run "omp update".`;
}
