// AssemblyScript imports these from a module that is named after this file. Each returns an errno.
export declare function args_sizes_get(count: usize, bytes: usize): i32;
export declare function args_get(addresses: usize, text: usize): i32;
export declare function environ_sizes_get(count: usize, bytes: usize): i32;
export declare function environ_get(addresses: usize, text: usize): i32;
export declare function fd_read(fd: i32, pieces: usize, count: i32, result: usize): i32;
export declare function fd_write(fd: i32, pieces: usize, count: i32, result: usize): i32;
export declare function fd_seek(fd: i32, offset: i64, whence: i32, result: usize): i32;
export declare function fd_filestat_set_size(fd: i32, size: i64): i32;
export declare function fd_prestat_get(fd: i32, result: usize): i32;
export declare function poll_oneoff(subscriptions: usize, events: usize, count: i32, result: usize): i32;
export declare function proc_exit(code: i32): void;
export declare function path_open(
  folder: i32,
  lookup: i32,
  path: usize,
  length: i32,
  how: i32,
  rights: i64,
  inheritedRights: i64,
  flags: i32,
  result: usize,
): i32;
