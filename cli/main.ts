#!/bin/sh
// 2>/dev/null; command -v bun >/dev/null && exec bun --no-env-file --config=/dev/null "$0" "$@"
// 2>/dev/null; command -v omp >/dev/null && BUN_BE_BUN=1 exec omp --no-env-file --config=/dev/null "$0" "$@"
// 2>/dev/null; echo 'omp-auto-resume: Neither bun nor omp is on PATH. Install omp first.' >&2; exit 3

// The `bin`. To the shell the lines above are commands, which start this file again in Bun, or else in the Bun inside
// omp's prebuilt binary. Their flags stop it from loading a .env or running a bunfig.toml preload in the current directory.

import { EXIT_CODES } from "../errors";
import { checkDependencies } from "../install";

// An omp that we start would otherwise act as Bun too.
delete process.env.BUN_BE_BUN;

// Checked before anything imports them, or Bun would download them unasked.
const missing = checkDependencies();
if (missing) {
	console.error(`omp-auto-resume: ${missing}`);
	process.exit(EXIT_CODES.missing);
}
await import("./program");
