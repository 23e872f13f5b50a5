// Work for a C++ compiler: much of the standard library, instantiated for several types.
#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <random>
#include <regex>
#include <set>
#include <sstream>
#include <unordered_map>
#include <variant>

template <typename Key> std::string summarize(std::istream &input)
{
	std::map<Key, std::deque<std::variant<Key, bool>>> groups;
	std::unordered_map<Key, std::function<bool(const Key &)>> tests;
	std::vector<Key> keys;
	std::ostringstream output;

	for (Key key; input >> key;) {
		keys.push_back(key);
		groups[key].emplace_front(key);
		tests.emplace(key, [key](const Key &other) { return other < key; });
	}
	std::shuffle(keys.begin(), keys.end(), std::mt19937(keys.size()));
	std::async([&keys] { std::stable_sort(keys.begin(), keys.end()); }).wait();
	for (const Key &key : std::multiset<Key>(keys.begin(), keys.end())) {
		output << std::count_if(keys.begin(), keys.end(), tests.at(key));
		std::visit([&output](const auto &value) { output << value; }, groups[key].back());
	}
	return std::regex_replace(output.str(), std::regex("([0-9]+)[.]0*"), "$1");
}

template std::string summarize<std::string>(std::istream &);
template std::string summarize<double>(std::istream &);
template std::string summarize<long>(std::istream &);
