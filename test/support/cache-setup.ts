// Vitest's global setup: fills omp's bytecode cache once, before tests start several omps at a time.

import { TestEnvironment } from "./environment";
import { CACHEABLE_OMP_CLI, createOmpCache, isOmpCached } from "./omp-cli";

async function runCacheableOmp() {
	const testEnv = new TestEnvironment();
	const { code, stderr } = await testEnv
		.spawn([...testEnv.bun, CACHEABLE_OMP_CLI, "-p", "Hello"])
		.done.finally(() => testEnv.close());
	if (code !== 0) throw new Error(`${CACHEABLE_OMP_CLI} exited with code ${code}: ${stderr}`);
}

export async function setup() {
	if (!isOmpCached()) await createOmpCache(runCacheableOmp);
}
