// Imports omp's packages. omp's loader resolves them only for the files that it parses: index.ts, this one and
// terminal.ts.

import { join } from "node:path";

const ignoreMissing = (): undefined => undefined;

/** A module that omp has moved is undefined. A failed static import would stop the whole extension from loading. */
export async function importHostModules() {
	const [
		utils,
		ai,
		usageRegistry,
		errors,
		retryAfter,
		natives,
		agents,
		settings,
		registry,
		plugins,
		flags,
		dotenv,
		askTool,
		formParser,
		formData,
		planFiles,
		terminal,
	] = await Promise.all([
		import("@oh-my-pi/pi-utils").catch(ignoreMissing),
		import("@oh-my-pi/pi-ai").catch(ignoreMissing),
		import("@oh-my-pi/pi-ai/usage/registry").catch(ignoreMissing),
		import("@oh-my-pi/pi-ai/error").catch(ignoreMissing),
		import("@oh-my-pi/pi-ai/utils/retry-after").catch(ignoreMissing),
		import("@oh-my-pi/pi-natives").catch(ignoreMissing),
		// `pi.pi` has these two as well, but its first use loads the whole of omp's SDK, which takes 40 ms.
		import("@oh-my-pi/pi-coding-agent/registry/agent-registry").catch(ignoreMissing),
		import("@oh-my-pi/pi-coding-agent/config/settings").catch(ignoreMissing),
		import("@oh-my-pi/pi-coding-agent/config/registry").catch(ignoreMissing),
		import("@oh-my-pi/pi-coding-agent/extensibility/plugins").catch(ignoreMissing),
		import("@oh-my-pi/pi-coding-agent/cli/flag-tables").catch(ignoreMissing),
		import("@oh-my-pi/pi-utils/dotenv-pin").catch(ignoreMissing),
		import("@oh-my-pi/pi-coding-agent/tools/ask").catch(ignoreMissing),
		import("@oh-my-pi/pi-coding-agent/tools/html-form/parse").catch(ignoreMissing),
		import("@oh-my-pi/pi-coding-agent/tools/html-form/data").catch(ignoreMissing),
		import("@oh-my-pi/pi-coding-agent/plan-mode/plan-files").catch(ignoreMissing),
		import("./terminal").catch(ignoreMissing),
	]);
	return {
		utils,
		ai,
		usageRegistry,
		errors,
		retryAfter,
		natives,
		agents,
		settings,
		registry,
		plugins,
		flags,
		dotenv,
		askTool,
		formParser,
		formData,
		planFiles,
		terminal,
	};
}

export type HostModules = Awaited<ReturnType<typeof importHostModules>>;

/**
 * Imports one of our files without omp's loader, which parses each import that it can resolve and would triple our
 * startup cost. Bun caches the module for the process, so an edit needs a restart of omp.
 */
export function importUnparsed<Module>(pathFromRoot: string): Promise<Module> {
	return import(join(import.meta.dirname, "../..", pathFromRoot));
}
