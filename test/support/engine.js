// A real container engine for tests: conda-forge's podman, behind Docker's API. It has namespaces of its own for the
// network, mounts and processes, so it can reach no registry, changes no firewall, and takes its containers with it when
// it is stopped. Making those namespaces needs root.
import { execFile, execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statfsSync,
  writeFileSync,
} from 'node:fs';
import { delimiter, dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';
import Docker from 'dockerode';
import { until } from '#dist/base/clock.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { findProgram } from '#dist/simulation/testbed/broker/installation.js';
import { sharedSupervisor } from './broker.js';
import { startNode } from './cli.js';
import { root } from './files.js';
import { fromConda } from './programs.js';

const execute = promisify(execFile);
const systemPath = [process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter);

function installPodman() {
  const cached = join(loadSettings().cacheDir, 'test-podman', 'bin');
  const packages = ['podman', 'aardvark-dns', 'docker-compose'];
  return dirname(realpathSync(existsSync(cached) ? cached : fromConda('podman', packages, 'micromamba')));
}

const overlayMagic = 0x794c7630;

/** `vfs` copies a whole image for each container, so it is used only where overlays can't be stacked. */
const storageDriverFor = (folder) => (statfsSync(folder).type === overlayMagic ? 'vfs' : 'overlay');

function configure(folder, prefix) {
  const files = {
    CONTAINERS_CONF: `
      [containers]
      seccomp_profile = "${prefix}/share/containers/seccomp.json"
      default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
      log_driver = "k8s-file"
      [network]
      network_backend = "netavark"
      firewall_driver = "nftables"
      network_config_dir = "${folder}/networks"
      [engine]
      runtime = "runc"
      cgroup_manager = "cgroupfs"
      events_logger = "file"
      lock_type = "file"
      tmp_dir = "${folder}/tmp"
      image_copy_tmp_dir = "${folder}"
      conmon_path = ["${prefix}/bin/conmon"]
      helper_binaries_dir = ["${prefix}/lib/podman", "${prefix}/libexec/podman", "${prefix}/bin", "/usr/bin"]
      [engine.runtimes]
      runc = ["${prefix}/bin/runc"]`,
    CONTAINERS_STORAGE_CONF: `
      [storage]
      driver = "${storageDriverFor(folder)}"
      graphroot = "${folder}/storage"
      runroot = "${folder}/run"`,
    CONTAINERS_REGISTRIES_CONF: '[[registry]]\nlocation = "docker.io"\nblocked = true',
  };
  mkdirSync(join(folder, '.config/containers'), { recursive: true });
  writeFileSync(
    join(folder, '.config/containers/policy.json'),
    '{"default":[{"type":"insecureAcceptAnything"}]}',
  );
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return Object.fromEntries(Object.keys(files).map((name) => [name, join(folder, name)]));
}

/** The paths of programs, and of the shared libraries that they need. */
export function withLibraries(...programs) {
  const paths = programs.map((name) => (name.startsWith('/') ? name : findProgram(name)));
  const listing = execFileSync('sh', ['-c', 'ldd "$@" || true', 'sh', ...paths], { stdio: 'pipe' });
  return [...paths, ...[...listing.toString().matchAll(/(\/\S+) \(0x/g)].map(([, path]) => path)];
}

/**
 * Starts an engine, which has no images yet. Published ports are on the loopback of its own network namespace, so EventSim
 * must run there too: use `engine.eventsim`, and give it no `--broker`.
 */
export async function startEngine() {
  if (!findProgram('nft', systemPath.split(delimiter)))
    throw new Error('These tests need nft: sudo apt-get install nftables');
  const prefix = installPodman();
  const supervisor = sharedSupervisor();
  const folder = supervisor.temporaryFolder();
  const [socket, log] = [join(folder, 'engine.sock'), join(folder, 'engine.log')];
  const PATH = [join(prefix, 'bin'), systemPath].join(delimiter);
  // Its first process is the shell, which collects the orphans that the containers leave.
  const script = `read pid rest </proc/self/stat; echo $pid >pid; mount -t proc proc /proc
    for each in /run /var/cache /var/lib; do mount -t tmpfs tmpfs $each; done
    ip link set lo up; podman system service --time 0 unix://${socket} & wait`;
  const service = supervisor.spawn({
    command: 'unshare',
    args: ['--net', '--mount', '--pid', '--fork', '--kill-child', 'sh', '-ec', script],
    cwd: folder,
    env: { PATH, HOME: folder, ...configure(folder, prefix) },
    log,
    graceMs: 0,
  });
  await until(() => service.exit !== undefined || existsSync(socket), { timeoutMs: 60_000 });
  if (!existsSync(socket)) throw new Error(`podman did not start: ${readFileSync(log, 'utf8')}`);

  const api = new Docker({ socketPath: socket });
  const enter = ['nsenter', `--net=/proc/${readFileSync(join(folder, 'pid'), 'utf8').trim()}/ns/net`];
  const env = {
    DOCKER_HOST: `unix://${socket}`,
    DOCKER_CONFIG: join(folder, 'docker'),
    PATH: [process.env.PATH, join(prefix, 'bin')].join(delimiter),
    // Its reaper is an image, which can't be pulled here.
    TESTCONTAINERS_RYUK_DISABLED: 'true',
  };
  const startInside = (args, options = {}) =>
    startNode(args, { ...options, env: { ...env, ...options.env }, through: enter });
  const startEventsim = (args, options) => startInside([join(root, 'dist/cli/main.js'), ...args], options);

  return {
    socket,
    /** A dockerode client. */
    api,
    /** `startNode` and its kin from cli.js, in the engine's network and with its DOCKER_HOST. */
    startNode: startInside,
    startEventsim,
    eventsim: (args, options) => startEventsim(args, options).done,
    /** Runs docker-compose as a user would. It rejects if that fails. */
    compose: (args, options = {}) =>
      execute(enter[0], [enter[1], join(prefix, 'bin/docker-compose'), ...args], {
        timeout: 200_000,
        ...options,
        env: { ...process.env, ...env, ...options.env },
      }),

    /**
     * Makes an image of this machine's own files. `paths` keep their places in it, `files` maps further paths to the text of
     * scripts, `copies` maps them to folders, and `changes` are lines of a Dockerfile.
     */
    async importImage(name, { paths, files = {}, copies = {}, changes = [] }) {
      const [own, archive] = [supervisor.temporaryFolder(folder), join(folder, 'image.tar')];
      const all = {
        '/etc/passwd': 'root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/tmp:/bin/sh\n',
        '/etc/group': 'root:x:0:\nnode:x:1000:\n',
        ...files,
      };
      for (const [path, text] of Object.entries(all)) {
        mkdirSync(dirname(join(own, path)), { recursive: true });
        writeFileSync(join(own, path), text, { mode: 0o755 });
      }
      mkdirSync(join(own, 'tmp'), { recursive: true });
      for (const [path, target] of Object.entries(copies))
        cpSync(target, join(own, path), { recursive: true, verbatimSymlinks: true });
      await execute('chmod', ['1777', join(own, 'tmp')]);
      const unique = [...new Set(paths.map((path) => relative('/', path)))];
      const borrowed = unique.filter((path) => !unique.some((other) => path.startsWith(`${other}/`)));
      await execute('tar', [
        '-chf',
        archive,
        '--hard-dereference',
        '--ignore-failed-read',
        '-C',
        '/',
        ...borrowed,
      ]);
      await execute('tar', ['-rf', archive, '-C', own, ...readdirSync(own)]);
      const [repo, tag = 'latest'] = name.split(':');
      const progress = await api.importImage(archive, { repo, tag, changes });
      await promisify(api.modem.followProgress.bind(api.modem))(progress);
    },

    /** The names of the containers, networks and volumes that exist. */
    async contents() {
      const containers = await api.listContainers({ all: true });
      const others = [...(await api.listNetworks()), ...((await api.listVolumes()).Volumes ?? [])];
      const names = [...containers.map(({ Names }) => Names[0]), ...others.map(({ Name }) => Name)];
      return names
        .filter((name) => name !== 'bridge' && name !== 'podman')
        .sort((a, b) => a.localeCompare(b));
    },

    async stop() {
      // Their control groups are in no namespace, and would outlive them.
      for (const { Id } of await api.listContainers({ all: true }))
        await api.getContainer(Id).remove({ force: true });
      await service.stop();
      // Its images can take the supervisor longer to remove than it is given.
      await execute('rm', ['-rf', folder], { timeout: 280_000 });
    },
  };
}
