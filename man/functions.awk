# Prints the FUNCTIONS section of libvpmu(3): each function of vpmu.h, with the comment above it.
function flush() {
	if (declared != "")
		printf ".PP\n.nf\n%s.fi\n", declared
	if (declared != "" && comment != "")
		printf ".RS\n%s.RE\n", comment
	declared = comment = ""
}

{ gsub(/\\/, "\\e") }
/^$/ { flush() }
/^(\/\*| \*)/ {
	sub(/^(\/\*| \*\/?) ?/, "")
	sub(/ \*\/$/, "")
	if ($0 != "")
		comment = comment "\\&" $0 "\n"
}
/^VPMU_API /, /;$/ {
	sub(/^VPMU_API /, "")
	sub(/^[\t ]+/, "        ")
	sub(/vpmu_[a-z_]+\(/, "\\fB&\\fP")
	declared = declared $0 "\n"
}
END { flush() }
