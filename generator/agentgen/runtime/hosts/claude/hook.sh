# shellcheck shell=sh
# Passes a Claude Code hook event to the guard if its agent may be guarded. No other event starts
# Python. The user plugin runs this in every project, so it reads project files and executes none.
#
# Usage: hook.sh [RUNTIME [PLUGIN_SUPPORT]]
#   RUNTIME         the directory with main.py; by default, the active runtime
#   PLUGIN_SUPPORT  the directory with the policies of the calling plugin's own agents
event=$(cat)
case $event in
  *'"agent_type":"'* | *'"hook_event_name":"SessionStart"'*) ;;
  *) exit 0 ;;
esac
# A relative path would start in the project, so it is ignored, as the XDG specification says.
case ${XDG_DATA_HOME-} in
  /* | ?:*) data_directory=$XDG_DATA_HOME/agentgen ;;
  *) data_directory=$HOME/.local/share/agentgen ;;
esac
runtime=${1-} plugin_support=${2-}

# Sets $value to the first string field named $1, or to nothing.
read_field() {
  value=
  case $event in
    *"\"$1\":\""*) value=${event#*\""$1"\":\"} && value=${value%%\"*} ;;
  esac
}

# Whether the policies in $1 or the launcher in $2 list $agent. An empty $agent matches any agent.
lists_agent() {
  [ -d "$1" ] || [ -d "$2" ] || return 1
  [ -z "$agent" ] || [ -e "$1/policy/claude/$agent.json" ] ||
    grep -qsF "\"claude/$agent\"" "$1/policy.json" "$2/hook.sh"
}

project_lists_agent() {
  lists_agent "$1/.agentgen" "$1/.claude/agentgen"
}

may_be_guarded() {
  directory=${CLAUDE_CONFIG_DIR:-$HOME/.claude}/agentgen
  lists_agent "$directory" "$directory" && return
  directory=${CLAUDE_PROJECT_DIR:-.}
  until project_lists_agent "$directory"; do
    if [ -f "$directory/.git" ]; then
      # A linked worktree without agents gets those of the main checkout.
      (cd "$directory" && project_lists_agent "$(git rev-parse --git-common-dir)/..") && return
    fi
    # shellcheck disable=SC3013
    [ -d "$directory/.." ] && ! [ "$directory" -ef "$directory/.." ] || return 1
    directory=$directory/..
  done
}

# Several hook entries fire for one event. Exit if another one is checking it now: that entry
# blocks the call if it fails. If locking fails, the guard only runs twice.
exit_if_duplicate() {
  read_field session_id
  key=$value-$agent_id
  case $event in
    *'"tool_use_id":"'*) value=${event##*\"tool_use_id\":\"} && key=$key-${value%%\"*} ;;
    *'"tool_name":"'*) return ;;
  esac
  case $key in *[!A-Za-z0-9_-]*) return ;; esac
  lock=$data_directory/locks/$key
  set -C
  if echo $$ >"$lock"; then
    trap 'rm -f "$lock"' EXIT
  elif read -r owner <"$lock" && kill -0 "$owner"; then
    exit 0
  fi
}

run_guard() {
  [ -n "$runtime" ] || IFS= read -r runtime <"$data_directory/current" || return
  # On Windows, python3 is often missing, or is a stub that only opens the Store.
  for python in python3 python py; do
    command -v $python >/dev/null || continue
    printf %s "$event" | $python -I -S "$runtime/main.py" guard claude "$plugin_support"
    case $? in
      0) return 0 ;;
      2) return 2 ;;
    esac
  done
  return 2
}

read_field agent_id && agent_id=$value
read_field agent_type && agent=$value
# A teammate's type is its own name, and the guard looks up its role.
case $agent_id in "a$agent-"*) agent= ;; esac

case $event in
  *'"hook_event_name":"SessionStart"'*)
    # This prepares the read-only shell for any agent. The pool does that for unguarded workers.
    if [ -z "${AGENTGEN_SESSION_IS_PREPARED-}" ]; then agent=; elif [ -z "$agent" ]; then exit 0; fi
    { [ -n "$plugin_support" ] || may_be_guarded; } && run_guard 2>/dev/null
    exit 0
    ;;
esac

case ${plugin_support:+plugin},$agent in
  # Only the calling plugin has the policies of its own agents, so it never defers for them.
  plugin,) ;;
  plugin,agentgen:*)
    grep -qF "\"claude/${agent#*:}\"" "$plugin_support/policy.json"
    [ $? != 1 ] || exit 0
    ;;
  *)
    may_be_guarded || exit 0
    exit_if_duplicate 2>/dev/null
    ;;
esac

case $event in
  # A start only tells the agent its limits, so it may fail.
  *'"hook_event_name":"SubagentStart"'*) run_guard 2>/dev/null ;;
  *)
    if ! run_guard; then
      echo "agentgen's guard failed, so this is refused. Ask the user to run: agentgen doctor" >&2
      exit 2
    fi
    ;;
esac
exit 0
