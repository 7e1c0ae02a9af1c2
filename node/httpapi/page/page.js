// Keeps the page up to date. What comes from the ring or the user is only ever added as text.
'use strict';

const refreshPause = 1000, patience = 15000, maxMoves = 12;

let picture = null; // the last that the node sent
let asked = null; // the last lookup to start
let found = null; // the last to end: its key, the arcs when it started, and a location or a problem
let litNode; // the index of the node that is pointed at, as a string

const byId = id => document.getElementById(id);
const percent = share => `${(100 * share).toFixed(1)}%`;
const count = (n, thing) => `${n} ${thing}${n === 1 ? '' : 's'}`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), {className});
  element.append(...children);
  return element;
}

// show leaves what has not changed alone, so that text can be selected while the page refreshes.
function show(id, ...children) {
  const old = byId(id), fresh = old.cloneNode();
  fresh.append(...children);
  if (!fresh.isEqualNode(old)) old.replaceChildren(...fresh.childNodes);
}

async function fetchJSON(path) {
  const url = new URL(path, location.href);
  url.username = url.password = ''; // fetch refuses them, and the browser remembers them anyway
  const response = await fetch(url, {signal: AbortSignal.timeout(patience)});
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

const nodeAt = addr => {
  const answering = picture.nodes.findIndex(n => n.addr === addr && n.health !== 'silent');
  return answering >= 0 ? answering : picture.nodes.findIndex(n => n.addr === addr);
};

function nameOf(node, addr = picture.nodes[node].addr) {
  return node < 0 ? make('span', '', addr) : dial.own(make('span', '', make('span', 'chip', node), addr), node);
}

function showState(tone, state, reason) {
  byId('state').className = `badge ${tone}`;
  show('state', state);
  show('reason', reason);
}

function showHeader() {
  const {ring_id, nodes, arcs, replicas, unsettled} = picture;
  const shareIn = state => sum(arcs.filter(arc => arc.state === state), arc => arc.share);
  const answering = nodes.filter(n => n.health !== 'silent').length;
  show('identity', `ring ${ring_id} · ${count(answering, 'node')} · ${count(replicas, 'replica')}`);
  if (shareIn('unavailable') > 0) showState('unavailable', `${percent(shareIn('unavailable'))} unavailable`, unsettled);
  else if (unsettled) showState('moving', 'not settled', unsettled);
  else if (shareIn('short') > 0) showState('short', 'settled', 'short of copies');
  else showState('well', 'settled', '');
}

function showNodes() {
  const largest = Math.max(...picture.nodes.map(n => n.primary_share), 1e-9);
  document.body.classList.toggle('no-zones', picture.nodes.every(n => !n.zone));
  show('nodes', ...picture.nodes.map((n, node) => {
    const bar = make('span', 'bar');
    bar.style.setProperty('--fill', percent(n.primary_share / largest));
    const figures = n.health === 'silent' ? Array.from({length: 4}, () => make('td', '')) : [
      make('td', '', bar, percent(n.primary_share)),
      make('td', 'number', percent(n.copy_share)),
      make('td', 'number', n.keys.toLocaleString('en')),
      make('td', 'number', size(n.memory)),
    ];
    const row = make('tr', String(node) === litNode ? 'lit' : '',
      make('td', '', nameOf(node), node === picture.self ? make('span', 'quiet', ' (this)') : ''),
      make('td', 'zone', n.zone),
      make('td', `health ${n.health.replace(' ', '-')}`, n.health),
      ...figures);
    row.title = `${n.addr}, id ${n.id}${n.zone && `, zone ${n.zone}`}${n.max_memory ? `, memory limit ${size(n.max_memory)}` : ''}`;
    row.tabIndex = 0;
    return dial.own(row, node);
  }));
}

// showMoves has a line for each thing that a node is doing, however many arcs it concerns.
function showMoves() {
  const groups = new Map();
  for (const arc of picture.arcs.filter(arc => arc.move)) {
    const name = `${arc.holders[0]} ${arc.move}`;
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(arc);
  }
  const lines = [...groups.values()].slice(0, maxMoves).map(arcs => make('li', '',
    nameOf(arcs[0].holders[0]), `: ${arcs[0].move} `,
    make('span', 'quiet', `(${count(arcs.length, 'arc')}, ${percent(sum(arcs, arc => arc.share))})`)));
  if (groups.size > maxMoves) lines.push(make('li', 'quiet', `and ${groups.size - maxMoves} more`));
  show('moves', ...(lines.length > 0 ? lines : [make('li', 'quiet', 'none')]));
}

// showLookup describes the last lookup, and returns its walk for the dial.
function showLookup() {
  if (!found?.location) {
    show('found', found ? make('p', 'problem unavailable', found.problem) : '');
    return null;
  }
  const {point, path, primary, holders} = found.location;
  const start = picture.self >= 0 ? [nameOf(picture.self)] : [];
  const row = (name, ...children) => [make('dt', '', name), make('dd', '', ...children)];
  show('found', make('dl', '',
    ...row('key', make('bdi', 'typed', found.key), make('span', 'quiet', `at point ${point}`)),
    ...row('path', ...start,
      ...path.map(hop => make('span', 'hop', make('span', 'quiet', `→ ${hop.via} `), nameOf(nodeAt(hop.addr), hop.addr))),
      make('span', 'quiet', `(${count(path.length, 'hop')})`)),
    ...row('holders', ...holders.map(addr => make('span', 'holder',
      nameOf(nodeAt(addr), addr), addr === primary ? make('span', 'quiet', ' (primary)') : '')),
    primary ? '' : make('span', 'problem unavailable', 'no primary: the key is unavailable'))));
  return {
    turn: parseInt(point, 16) / 2 ** 64,
    visited: [picture.self, ...path.map(hop => nodeAt(hop.addr))].filter(node => node >= 0),
    holders: holders.map(nodeAt),
    primary: nodeAt(primary),
  };
}

function light(node) {
  litNode = node;
  for (const shape of document.querySelectorAll('#dial [data-node]')) {
    shape.classList.toggle('dim', node !== undefined && shape.dataset.node !== node);
  }
  for (const row of byId('nodes').rows) row.classList.toggle('lit', row.dataset.node === node);
}

function render() {
  if (!picture) return;
  const focused = document.activeElement.closest('tr')?.dataset.node;
  showNodes();
  byId('nodes').rows[focused]?.focus({preventScroll: true}); // its row may be a new one
  showMoves();
  dial.draw(picture, showLookup());
  light(litNode);
}

async function lookUp(key) {
  const lookup = asked = {key, arcs: picture?.arcs};
  try {
    lookup.location = await fetchJSON(`v1/lookup/?${new URLSearchParams({key})}`);
  } catch (error) {
    lookup.problem = error.message;
  }
  if (lookup === asked) {
    found = lookup;
    render();
  }
}

async function refresh() {
  try {
    const last = picture;
    picture = await fetchJSON('page/picture');
    document.body.classList.remove('stale');
    showHeader();
    const differ = (a, b) => JSON.stringify(a) !== JSON.stringify(b);
    if (differ(picture, last)) render();
    // The key's holders may have changed with the arcs.
    if (found && found === asked && (found.problem || differ(picture.arcs, found.arcs))) lookUp(found.key);
  } catch (error) {
    document.body.classList.add('stale');
    showState('unavailable', 'no answer', error.message);
  }
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, refreshPause);
}

byId('find').addEventListener('submit', event => {
  event.preventDefault();
  lookUp(byId('key').value);
});
for (const type of ['pointerover', 'focusin']) {
  document.addEventListener(type, event => {
    const node = event.target.closest('[data-node]')?.dataset.node;
    if (node !== litNode) light(node);
  });
}
keepFresh();
