// The fixed handful of files that a run keeps.

export interface StatePaths {
  readonly rescue: string;
  readonly journal: string;
  readonly owner: string;
  /** Only while an elastic run has a coordinator. */
  readonly secret: string;
  /** A folder, only while another process is asking something of the live run. */
  readonly requests: string;
  /** The tasks' stdout in the order in which they ended. Only a run with `--keep-order` makes it. */
  readonly stdout: string;
}

/** `name` is the workflow's file or the name given to a sweep. The other files follow the rescue file if it is moved. */
export function statePaths(name: string, rescue: string = `${name}.rescue`): StatePaths {
  const isDevice = /^\/dev\/[^/]+$/.test(rescue);
  const stem = isDevice ? name : rescue.replace(/\.rescue$/, "");
  return {
    rescue,
    journal: `${stem}.journal`,
    owner: `${stem}.owner`,
    secret: `${stem}.secret`,
    requests: `${stem}.requests`,
    stdout: `${stem}.drover-stdout`,
  };
}
