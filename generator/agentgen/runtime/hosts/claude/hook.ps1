# The equivalent of hook.sh for Windows without Git Bash, where hooks run in PowerShell.
# It takes no lock, so each hook entry runs the guard.
param($runtime, $pluginSupport, $text)
$OutputEncoding = New-Object Text.UTF8Encoding $false
if (-not $text) { $text = (New-Object IO.StreamReader ([Console]::OpenStandardInput())).ReadToEnd() }
$isSessionStart = $text.Contains('"hook_event_name":"SessionStart"')
$agent = [regex]::Match($text, '"agent_type":"([^"]*)').Groups[1].Value
if (-not $agent -and -not $isSessionStart) { exit 0 }
# A teammate's type is its own name, and the guard looks up its role.
if ($isSessionStart -or $text.Contains("`"agent_id`":`"a$agent-")) { $agent = '' }

# Whether the policies or the launcher list $name. An empty $name matches any agent.
function Test-Listed($support, $scripts, $name) {
    foreach ($path in "$support/policy.json", "$scripts/hook.sh") {
        if (-not [IO.File]::Exists($path)) { continue }
        if (-not $name -or [IO.File]::ReadAllText($path).Contains("`"claude/$name`"")) { return $true }
    }
    $false
}

function Test-Project($directory) {
    Test-Listed "$directory/.agentgen" "$directory/.claude/agentgen" $agent
}

function Test-MayBeGuarded {
    if ($pluginSupport -and $agent -match '^(agentgen:(.*))?$') {
        $name = $Matches[2]
        return -not [IO.File]::Exists("$pluginSupport/policy.json") -or (Test-Listed $pluginSupport $pluginSupport $name)
    }
    $config = if ($env:CLAUDE_CONFIG_DIR) { $env:CLAUDE_CONFIG_DIR } else { "$HOME/.claude" }
    if (Test-Listed "$config/agentgen" "$config/agentgen" $agent) { return $true }
    for ($directory = $env:CLAUDE_PROJECT_DIR; $directory; $directory = [IO.Path]::GetDirectoryName($directory)) {
        if (Test-Project $directory) { return $true }
        if ([IO.File]::Exists("$directory/.git")) {
            # A linked worktree without agents gets those of the main checkout.
            $common = git -C $directory rev-parse --git-common-dir
            if (Test-Project ([IO.Path]::Combine($directory, "$common/.."))) { return $true }
        }
    }
    $false
}

if (-not (Test-MayBeGuarded)) { exit 0 }
if (-not $runtime) {
    $data = if ([IO.Path]::IsPathRooted($env:XDG_DATA_HOME)) { $env:XDG_DATA_HOME } else { "$HOME/.local/share" }
    $runtime = Get-Content -LiteralPath "$data/agentgen/current" -Encoding UTF8 -ErrorAction Ignore
}
# python3 is often missing, or is a stub that only opens the Store.
foreach ($python in 'py', 'python', 'python3') {
    if (-not $runtime -or -not (Get-Command $python -ErrorAction Ignore)) { continue }
    $text | & $python -I -S "$runtime/main.py" guard claude $pluginSupport
    if ($LASTEXITCODE -eq 0) { exit 0 }
    if ($LASTEXITCODE -eq 2) { break }
}
# A start only tells the agent its limits, so it may fail.
if ($text -match '"hook_event_name":"(Session|Subagent)Start"') { exit 0 }
[Console]::Error.WriteLine("agentgen's guard failed, so this is refused. Ask the user to run: agentgen doctor")
exit 2
