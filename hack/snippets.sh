#!/usr/bin/env bash
# Fails if a snippet of the docs needs a newer Go than the root module does.
#
# Each snippet is part of a Go file. The examples' module is on a newer Go, as its
# libraries are, so its files that have a snippet are vetted as if each began with a
# //go:build line for the older one. That rejects newer syntax and newer standard names.
set -euo pipefail
cd "$(dirname "$0")/.."

version=go$(GOWORK=off go list -m -f '{{.GoVersion}}')
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

packages=$(perl - "$version" "$tmp" README.md docs/*.md <<'PERL'
use strict;
use Cwd;
use File::Basename;
use File::Find;

my ($version, $tmp, @pages) = @ARGV;
sub slurp { local (@ARGV, $/) = @_; scalar <> }
sub spew { open my $f, '>', $_[0] or die "$_[0]: $!"; print $f $_[1] }
sub flat { $_[0] =~ s/^\t+//mgr }

my @snippets = map { flat($_) } map { slurp($_) =~ /```go(\n.*?)```/sg } @pages;
my (@files, @overlay, %packages);
find({ no_chdir => 1, wanted => sub { push @files, $_ if /\.go$/ } }, 'examples', 'bench');
for my $file (@files) {
	my $code = slurp($file);
	my $flat = "\n" . flat($code);
	next unless grep { index($flat, $_) >= 0 } @snippets;
	$code =~ s{\A//go:build (.*)}{//go:build $version && ($1)} or $code = "//go:build $version\n\n$code";
	my $copy = "$tmp/" . $file =~ tr{/}{-}r;
	spew($copy, $code);
	push @overlay, sprintf '"%s/%s": "%s"', getcwd, $file, $copy;
	$packages{ './' . dirname $file } = 1;
}
@overlay or die "snippets: no example has a snippet of the docs\n";
spew("$tmp/overlay.json", '{"Replace": {' . join(', ', @overlay) . '}}');
print join ' ', sort keys %packages;
PERL
)
# shellcheck disable=SC2086 # one word for each package
go vet -tags e2e -overlay "$tmp/overlay.json" $packages
echo "The docs' snippets need no more than $version."
