// omp's terminal notification. omp's loader rejects a whole file that imports a missing pi-tui path, even dynamically,
// so this import has its own file.

export { notifyTerminal } from "@oh-my-pi/pi-tui/driver/session";
